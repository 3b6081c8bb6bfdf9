/* The other files that a script reads: by #include, and by import. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "script/parse/preprocessor.h"

enum { MAX_INCLUDES = 64 };

/* The path that a name in the lexer's file means. */
static const char *path_beside(const struct lexer *lexer, const char *name)
{
	const char *own = lexer->file->name;
	const char *slash = *name == '/' ? NULL : strrchr(own, '/');

	return script_printf(lexer->script, "%.*s%s", slash ? (int)(slash + 1 - own) : 0, own,
			     name);
}

static bool include_from(struct preprocessor *pre, const char *path, struct position at)
{
	struct bytes text = {0};
	struct error err;

	if (access(path, F_OK) != 0)
		return false;
	if (++pre->includes > MAX_INCLUDES)
		fail(pre->script, at, "over %d files are included", MAX_INCLUDES);
	int status = file_read(path, SCRIPT_MAX_BYTES, &text, &err);

	if (text.items)
		script_keep(pre->script, text.items);
	if (status < 0)
		fail_with(pre->script, at, &err);
	preprocessor_read(pre, path, &text);
	return true;
}

/* Types come from BTF, so only the script's own headers are read: beside it, or under -I. */
void include_read(struct preprocessor *pre, struct lexer *lexer)
{
	struct script *script = pre->script;
	struct token first = lexer_next(lexer, false);
	bool is_quoted = first.kind == TOKEN_STRING;
	const char *name = is_quoted ? first.text
				     : script_printf(script, "%.*s",
						     (int)strcspn(lexer->next, ">\n"), lexer->next);

	if (is_quoted ? include_from(pre, path_beside(lexer, name), first.at)
		      : strchr(name, '/') != NULL)
		return;
	vec_for_each(folder, &script->options.include_folders)
		if (include_from(pre, script_printf(script, "%s/%s", *folder, name), first.at))
			return;
	if (is_quoted)
		script_warn(script, "there is no %s to include", name);
}

static bool is_importable(const char *path)
{
	return !fnmatch("*.bt", path, 0) || !fnmatch("*.h", path, 0);
}

/* Scripts run as root, so nobody else may be able to put one in their way. */
static void refuse_open_folder(struct script *script, const char *path, struct position at)
{
	const char *slash = strrchr(path, '/');
	const char *folder =
		slash ? script_printf(script, "%.*s", (int)(slash + 1 - path), path) : ".";
	struct stat status;

	if (stat(folder, &status) == 0 && status.st_mode & S_IWOTH)
		fail(script, at, "cannot import %s: anyone may write to its folder", path);
}

static void import_file(struct preprocessor *pre, const char *path, struct position at)
{
	struct script *script = pre->script;

	if (!is_importable(path))
		fail(script, at, "cannot import %s: only .bt and .h files are supported", path);
	char *real = realpath(path, NULL);

	if (!real)
		fail(script, at, "cannot import %s: %s", path, strerror(errno));
	script_keep(script, real);
	refuse_open_folder(script, path, at);
	refuse_open_folder(script, real, at);
	vec_for_each(earlier, &pre->imported)
		if (is_same(*earlier, real))
			return;
	list_push(script, &pre->imported, real);
	pre->imports_under_way++;
	include_from(pre, path, at);
	pre->imports_under_way--;
}

static int is_source(const struct dirent *entry)
{
	return is_importable(entry->d_name) || !fnmatch("*.bpf.c", entry->d_name, 0);
}

void import_read(struct preprocessor *pre, struct lexer *lexer)
{
	struct script *script = pre->script;
	struct token name = lexer_next(lexer, false);
	struct dirent **entries;

	if (name.kind != TOKEN_STRING)
		fail(script, name.at, "import needs a path in double quotes");
	const char *path = path_beside(lexer, name.text);

	if (is_same(name.text, "stdlib"))
		return;
	/* Anyone who can write to a folder on the way could have made the next one. */
	if (*name.text != '/')
		for (const char *at = path + strlen(path) - strlen(name.text); *at;
		     at += *at == '/') {
			at += strcspn(at, "/");
			refuse_open_folder(script,
					   script_printf(script, "%.*s", (int)(at - path), path),
					   name.at);
		}
	int count = scandir(path, &entries, is_source, alphasort);

	if (count < 0) {
		import_file(pre, path, name.at);
		return;
	}
	/* All are handed over first, since any allocation may fail. */
	vec_push(&script->allocations, entries);
	for (int i = 0; i < count; i++)
		vec_push(&script->allocations, entries[i]);
	for (int i = 0; i < count; i++)
		import_file(pre, script_printf(script, "%s/%s", path, entries[i]->d_name), name.at);
}
