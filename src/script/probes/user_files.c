/* The programs and libraries that the path in a uprobe or a USDT probe means. */
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>

#include "probe/target_binaries.h"
#include "script/probes/probe.h"
#include "target/cgroup.h"

static void try_debug_file(struct binary *binary, const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0)
		binary_set_debug(binary, elf_file_adopt(fd));
}

/* A relative folder is sought here and beside the binary. Only a file with its build id is taken.
 */
static void find_debug_file(struct script *script, struct binary *binary)
{
	vec_for_each(folders, &script->options.debug_folders) {
		const char *name = basename(script_printf(script, "%s", binary->path));
		const char *home = dirname(script_printf(script, "%s", binary->path));
		char *rest = script_printf(script, "%s", *folders);

		for (char *folder; !binary->debug && (folder = strsep(&rest, ":"));) {
			try_debug_file(binary, script_printf(script, "%s/%s.debug", folder, name));
			try_debug_file(binary,
				       script_printf(script, "%s/%s/%s.debug", home, folder, name));
		}
	}
}

/* The processes of a cgroup may each have a copy of their own. */
static const struct target_binaries *open_copies(struct script *script, const char *name,
						 struct error *err)
{
	struct target_binaries *copies =
		dict_ensure(&script->binaries, name, strlen(name), sizeof(*copies))->value;
	struct uprobe_file file = {.pid = script->options.pid};

	if (copies->count)
		return copies;
	if (script->options.cgroup_session)
		target_binaries_find(copies, script->options.cgroup_session, name, err);
	else if ((file.binary = binary_find(name, file.pid, err)))
		vec_push(copies, mem_copy(&file, sizeof(file)));
	vec_for_each(copy, copies)
		find_debug_file(script, (*copy)->binary);
	return copies;
}

struct uprobe_file *script_open_file(struct script *script, const char *name, struct error *err)
{
	const struct target_binaries *copies = open_copies(script, name, err);

	return copies->count ? copies->items[0] : NULL;
}

static void add_mapped(void *paths, const struct mapping *mapping)
{
	if (mapping_has_file(mapping) && !strings_contain(paths, mapping->path))
		strings_add(paths, "%s", mapping->path);
}

static void add_mapped_in_cgroup(const char *cgroup, struct strings *paths)
{
	struct error ignored;
	struct ids pids = {0};

	cgroup_list_processes(cgroup, &pids);
	vec_for_each(pid, &pids)
		mappings_read((pid_t)*pid, add_mapped, paths, &ignored);
	vec_free(&pids);
}

static void expand_path(struct script *script, const char *pattern, struct strings *paths)
{
	bool is_any = !*pattern || is_same(pattern, "*");
	struct error ignored;
	glob_t matches;

	if (script->options.pid && is_any) {
		mappings_read(script->options.pid, add_mapped, paths, &ignored);
	} else if (script->options.cgroup_session && is_any) {
		add_mapped_in_cgroup(script->options.cgroup_session->cgroup, paths);
	} else if (script->options.child && is_any) {
		strings_add(paths, "%s", script->options.child_path);
	} else if (!has_wildcard(pattern)) {
		strings_add(paths, "%s", pattern);
	} else if (strchr(pattern, '/') && glob(pattern, 0, NULL, &matches) == 0) {
		for (size_t i = 0; i < matches.gl_pathc; i++)
			strings_add(paths, "%s", matches.gl_pathv[i]);
		globfree(&matches);
	}
	vec_for_each(path, paths)
		script_keep(script, *path);
	if (paths->items)
		script_keep(script, paths->items);
}

static void warn_if_not_loaded(struct script *script, struct uprobe_file *file)
{
	char *warning = uprobe_file_warning(file);

	if (warning)
		script_warn(script, "%s", (char *)script_keep(script, warning));
}

void search_binaries(struct script *script, struct probe_search *search, const char *path,
		     void (*find)(struct script *, struct probe_search *, struct uprobe_file *,
				  const char *name))
{
	struct strings paths = {0};
	VEC(const struct binary *) seen = {0};

	expand_path(script, path, &paths);
	if (!paths.count)
		error_set(&search->why_none, "no file matches '%s': name one, or give -p", path);
	vec_for_each(name, &paths) {
		const struct target_binaries *copies =
			open_copies(script, *name, &search->why_none);

		vec_for_each(file, copies) {
			size_t found_before = search->found.count;
			bool is_new = true;

			vec_for_each(binary, &seen)
				is_new = is_new && !binary_is_same_file(*binary, (*file)->binary);
			if (!is_new)
				continue;
			list_push(script, &seen, (*file)->binary);
			find(script, search, *file, *name);
			if (!search->is_listing && search->found.count > found_before)
				warn_if_not_loaded(script, *file);
		}
	}
}
