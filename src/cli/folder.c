#include "cli/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/destination.h"

enum { FOLDER_PRIVATE = 0700, FOLDER_PUBLIC = 0777 };

static int make_one(const char *path, mode_t mode)
{
	if (mkdir(path, mode) != 0)
		return -1;
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0) {
		file_give_to_invoker(fd);
		close(fd);
	}
	return 0;
}

static int make_with_parents(char *path, mode_t mode)
{
	for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		make_one(path, FOLDER_PUBLIC);
		*slash = '/';
	}
	return make_one(path, mode);
}

int folder_ensure(const char *path, struct error *err)
{
	char *copy = mem_string(path);
	int status = make_with_parents(copy, FOLDER_PUBLIC) == 0 || errno == EEXIST
			     ? 0
			     : error_system(err, errno, "cannot create %s", path);

	free(copy);
	return status;
}

static bool is_empty_folder(const char *path)
{
	DIR *folder = opendir(path);
	bool is_empty = folder;

	for (struct dirent *entry; is_empty && (entry = readdir(folder));)
		is_empty = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
	if (folder)
		closedir(folder);
	return is_empty;
}

/* Captures of the same second are numbered. */
static char *make_dated(struct error *err)
{
	time_t now = time(NULL);
	struct tm local;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d_%H%M%S", localtime_r(&now, &local));
	for (unsigned number = 1;; number++) {
		char *path = number == 1 ? mem_printf("artifacts/obs_%s", stamp)
					 : mem_printf("artifacts/obs_%s_%u", stamp, number);

		if (make_with_parents(path, FOLDER_PRIVATE) == 0)
			return path;
		error_system(err, errno, "cannot create %s", path);
		free(path);
		if (err->code != EEXIST)
			return NULL;
	}
}

static char *make_named(const char *wanted, struct error *err)
{
	char *path = mem_string(wanted);

	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
		path[--length] = '\0';
	if (make_with_parents(path, FOLDER_PRIVATE) == 0)
		return path;
	error_system(err, errno, "cannot create %s", path);
	if (err->code == EEXIST && is_empty_folder(path))
		return path;
	if (err->code == EEXIST) {
		error_set(err, "%s exists, and is not an empty folder", path);
		error_hint(err, "capture overwrites nothing: name another, or leave out -o");
	}
	free(path);
	return NULL;
}

char *folder_create(const char *path, struct error *err)
{
	char *folder = path ? make_named(path, err) : make_dated(err);

	if (!folder)
		return NULL;
	char *tools = mem_printf("%s/" FOLDER_TOOLS, folder);

	if (make_one(tools, FOLDER_PRIVATE) != 0) {
		error_system(err, errno, "cannot create %s", tools);
		free(folder);
		folder = NULL;
	}
	free(tools);
	return folder;
}

void folder_discard(const char *folder)
{
	static const char *const names[] = {FOLDER_LABEL, FOLDER_DURING, FOLDER_TOOLS, ""};

	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		char *path = mem_printf("%s/%s", folder, names[i]);

		remove(path);
		free(path);
	}
}

int folder_find_trace(const char *path, char trace[PATH_MAX], struct error *err)
{
	struct stat status;
	bool is_folder =
		strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	const char *slash = is_folder && path[strlen(path) - 1] != '/' ? "/" : "";

	if (snprintf(trace, PATH_MAX, "%s%s%s", path, slash, is_folder ? FOLDER_TRACE : "") >=
	    PATH_MAX)
		return error_system(err, ENAMETOOLONG, "cannot open %.100s...", path);
	if (is_folder && access(trace, F_OK) != 0 && errno == ENOENT)
		return error_set(err, "%s is no capture folder: it has no " FOLDER_TRACE, path);
	return 0;
}

int folder_open(const char *folder, const char *name, struct error *err)
{
	char *path = mem_printf("%s/%s", folder, name);
	int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, MODE_PRIVATE);

	if (fd < 0)
		error_system(err, errno, "cannot create %s", path);
	else
		file_give_to_invoker(fd);
	free(path);
	return fd;
}

static int write_as(char *path, enum format format, const struct result *result, struct error *err)
{
	struct destination destination;
	int status = destination_open_path(&destination, path, err);

	if (status == 0) {
		destination.renderer.format = format;
		status = destination_close(&destination,
					   render_result(&destination.renderer, result, err), err);
	}
	free(path);
	return status;
}

int folder_write_result(const char *folder, const char *name, const struct result *result,
			struct error *err)
{
	if (write_as(mem_printf("%s/%s.txt", folder, name), FORMAT_TEXT, result, err) < 0)
		return -1;
	return write_as(mem_printf("%s/%s.json", folder, name), FORMAT_JSON, result, err);
}

int folder_write_answers(const char *folder, const struct jobs *jobs, struct strings *tools,
			 struct error *err)
{
	vec_for_each(job, jobs) {
		if (!job->result)
			continue;
		char *name = mem_printf(FOLDER_TOOLS "/%s", job->analysis->name);
		int status = folder_write_result(folder, name, job->result, err);

		free(name);
		if (status < 0 || (result_table(job->result, "findings") &&
				   folder_write_result(folder, "findings", job->result, err) < 0))
			return -1;
		strings_add(tools, "%s", job->analysis->name);
	}
	return 0;
}

int folder_write_label(const char *folder, const char *label, struct error *err)
{
	int fd = folder_open(folder, FOLDER_LABEL, err);

	if (fd < 0)
		return -1;
	int status = dprintf(fd, "%s\n", label) < 0
			     ? error_system(err, errno, "cannot write %s/" FOLDER_LABEL, folder)
			     : 0;

	close(fd);
	return status;
}

/* People edit it, so a byte order mark, blank lines and CRLF do not count. */
char *folder_read_label(const char *folder)
{
	char *path = mem_printf("%s/" FOLDER_LABEL, folder);
	struct bytes content = {0};
	struct error ignored;
	char *label = NULL;

	if (file_read(path, 4096, &content, &ignored) == 0) {
		const char *text = (const char *)content.items;

		text += byte_order_mark_bytes(text);
		text += strspn(text, " \t\r\n");
		size_t length = strcspn(text, "\r\n");

		while (length && strchr(" \t", text[length - 1]))
			length--;
		label = length ? mem_copy(text, length) : NULL;
	}
	vec_free(&content);
	free(path);
	return label;
}
