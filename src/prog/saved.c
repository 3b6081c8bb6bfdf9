#include "prog/saved.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

enum { VERSION = 1, SNIFF_BYTES = 128 };
#define LIMIT_BYTES (512 * MIB)

void saved_write(FILE *out, const char *kind, json_t *body)
{
	json_t *root = json_pack("{s:s, s:i}", "hookline", kind, "version", VERSION);

	json_object_update(root, body);
	json_dumpf(root, out, JSON_COMPACT);
	putc('\n', out);
	json_decref(root);
	json_decref(body);
}

static json_t *parse(const char *path, struct error *err)
{
	struct bytes content = {0};
	json_error_t problem;
	json_t *root = NULL;

	if (file_read(path, LIMIT_BYTES, &content, err) == 0) {
		const char *text = (const char *)content.items;

		root = json_loads(text + byte_order_mark_bytes(text), 0, &problem);
		if (!root)
			error_set(err, "%s is damaged, or was not written by --save: %s", path,
				  problem.text);
	}
	vec_free(&content);
	return root;
}

json_t *saved_read(const char *path, const char *kind, struct error *err)
{
	json_t *root = parse(path, err);
	const char *found = json_string_value(json_object_get(root, "hookline"));

	if (!root)
		return NULL;
	if (!found || strcmp(found, kind) != 0)
		error_set(err, "%s was not written by 'hookline %s --save'", path, kind);
	else if (json_integer_value(json_object_get(root, "version")) != VERSION)
		error_set(err, "%s was written by another version of hookline", path);
	else
		return root;
	json_decref(root);
	return NULL;
}

bool saved_is_kind(const char *path, const char *kind)
{
	char start[SNIFF_BYTES] = "";
	struct stat status;
	/* A look into a pipe would take the bytes from its real reader. */
	FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

	if (!file)
		return false;
	start[fread(start, 1, sizeof(start) - 1, file)] = '\0';
	fclose(file);
	return strstr(start, "\"hookline\"") && strstr(start, kind);
}

json_t *saved_text(const char *text)
{
	char *escaped = text_escape(text);
	json_t *string = json_string(escaped);

	free(escaped);
	return string;
}
