#include "target/container.h"

#include <fts.h>
#include <string.h>

#include "base/affix.h"
#include "base/file.h"

enum { ID_DIGITS = 64, MAX_LISTED = 20 };

struct container *containers_get(struct containers *containers, const char *id)
{
	vec_for_each(container, &containers->all)
		if (strcmp(container->id, id) == 0)
			return container;
	vec_push(&containers->all, (struct container){.id = mem_string(id)});
	return vec_last(&containers->all);
}

/* Every engine names a cgroup "ID" or "ENGINE-ID[.scope]". Returns NULL for any other. */
static char *id_in(const char *name)
{
	const char *dash = strrchr(name, '-');
	const char *id = dash ? dash + 1 : name;

	/* That is the monitor, which runs beside its container. */
	if (strspn(id, "0123456789abcdef") != ID_DIGITS || strstr(name, "conmon"))
		return NULL;
	return mem_printf("%.*s", ID_DIGITS, id);
}

static bool is_populated(const char *folder)
{
	char *path = mem_printf("%s/cgroup.events", folder);
	char *value = file_read_field(path, "populated ");
	bool has_processes = value && *value == '1';

	free(value);
	free(path);
	return has_processes;
}

static void read_cgroups(struct containers *containers)
{
	char *top = mem_printf("%s/sys/fs/cgroup", containers->root);
	FTS *walk = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	for (FTSENT *entry; walk && (entry = fts_read(walk));) {
		char *id = entry->fts_info == FTS_D ? id_in(entry->fts_name) : NULL;
		struct container *container =
			id && is_populated(entry->fts_path) ? containers_get(containers, id) : NULL;

		if (container && !container->folder)
			container->folder = mem_string(entry->fts_path);
		free(id);
	}
	if (walk)
		fts_close(walk);
	free(top);
}

/* The kubelet makes a cgroup for each pod, and the engine puts the containers' in it. */
static void add_pods(struct containers *containers)
{
	for (size_t i = 0, count = containers->all.count; i < count; i++) {
		const struct container member = containers->all.items[i];

		if (!member.pod || !member.folder)
			continue;
		char *folder = mem_copy(member.folder, strrchr(member.folder, '/') - member.folder);
		const char *name = strrchr(folder, '/') + 1;
		struct container *pod =
			strstr(name, "pod") ? containers_get(containers, name) : NULL;

		if (pod && !pod->folder) {
			pod->is_pod = true;
			pod->folder = mem_string(folder);
			strings_add(&pod->names, "%s", member.pod);
			strings_add(&pod->names, "%s", strchr(member.pod, '/') + 1);
		}
		free(folder);
	}
}

/* As in Docker, a name wins over the beginning of an id. */
enum match { MATCH_NONE, MATCH_ID_PREFIX, MATCH_POD, MATCH_NAME, MATCH_ID };

static enum match match_of(const struct container *container, const char *wanted)
{
	if (container->is_pod)
		return strings_contain(&container->names, wanted) ? MATCH_POD : MATCH_NONE;
	if (strcmp(container->id, wanted) == 0)
		return MATCH_ID;
	if (strings_contain(&container->names, wanted))
		return MATCH_NAME;
	return *wanted && starts_with(container->id, wanted) ? MATCH_ID_PREFIX : MATCH_NONE;
}

/* Adds the running containers that match this well as the hint. */
static void list(const struct containers *containers, const char *wanted, enum match match,
		 struct error *err)
{
	struct bytes text = {0};
	size_t count = 0;

	vec_for_each(container, &containers->all) {
		if (!container->folder || match_of(container, wanted) != match ||
		    (container->is_pod && !match) || ++count > MAX_LISTED)
			continue;
		bytes_printf(&text, "%s%.*s", count > 1 ? ", " : "",
			     strlen(container->id) == ID_DIGITS ? SHORT_ID_DIGITS : ID_DIGITS,
			     container->is_pod ? "the pod" : container->id);
		if (container->names.count)
			bytes_printf(&text, " (%s)", container->names.items[0]);
	}
	if (!match && containers->was_denied)
		error_hint(err,
			   "an engine's files could not be read: run it with sudo, or give the id");
	else if (count)
		error_hint(err, "%s: %s%s", match ? "they are" : "these are running", text.items,
			   count > MAX_LISTED ? ", ..." : "");
	else
		error_hint(
			err,
			"none was found in the version 2 cgroups; -p takes a container's first process");
	vec_free(&text);
}

static char *choose(const struct containers *containers, const char *wanted, struct error *err)
{
	const char *folder = NULL;
	enum match best = MATCH_NONE;
	bool is_stopped = false;
	size_t count = 0;

	vec_for_each(container, &containers->all) {
		enum match match = match_of(container, wanted);

		is_stopped |= !container->folder && match >= MATCH_NAME;
		if (!container->folder || !match || match < best)
			continue;
		count = match > best ? 1 : count + 1;
		best = match;
		folder = container->folder;
	}
	if (is_stopped && best < MATCH_POD)
		error_set(err, "the container %s is not running, or has no cgroup of version 2",
			  wanted);
	else if (count == 1)
		return mem_string(folder);
	else if (count)
		error_set(err, "%zu containers match %s", count, wanted);
	else
		error_set(err, "no running container has the name or id %s", wanted);
	list(containers, wanted, best, err);
	return NULL;
}

static void containers_free(struct containers *containers)
{
	vec_for_each(container, &containers->all) {
		free(container->id);
		free(container->pod);
		free(container->folder);
		strings_free(&container->names);
	}
	vec_free(&containers->all);
}

char *container_find(const char *root, const char *wanted, struct error *err)
{
	struct containers containers = {.root = root};

	read_cgroups(&containers);
	containers_read_engines(&containers);
	add_pods(&containers);
	char *folder = choose(&containers, wanted + (*wanted == '/'), err);

	containers_free(&containers);
	return folder;
}

static char *name_of_id(const char *root, const char *id)
{
	struct containers containers = {.root = root, .only_id = id};

	vec_push(&containers.all, (struct container){.id = mem_string(id)});
	containers_read_engines(&containers);
	const struct strings *names = &containers.all.items[0].names;
	char *name = names->count ? mem_string(names->items[0]) : NULL;

	containers_free(&containers);
	return name;
}

/* Where one container runs inside another, the innermost that has a name here counts. */
char *container_name_of(const char *root, const char *cgroup, bool *may_follow)
{
	char *path = mem_string(cgroup);
	char *name = NULL;

	*may_follow = false;
	for (char *slash; !name && (slash = strrchr(path, '/')); *slash = 0) {
		char *id = id_in(slash + 1);

		name = id ? name_of_id(root, id) : NULL;
		*may_follow = !name && (id || *may_follow);
		free(id);
	}
	free(path);
	return name;
}
