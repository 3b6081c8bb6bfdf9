/* Every table as a database file. SQLite needs a path, so the file is made aside and copied. */
#include "export/export.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "export/sql/database.h"
#include "trace/detail.h"

static int write_tables(struct trace_database *database, struct source *source,
			const struct scope *scope, struct strings *warnings, struct error *err)
{
	for (size_t i = 0; i < database->table_count; i++) {
		virtual_table_use_all(&database->tables[i]);
		database->tables[i].selection.masks_secrets = true;
	}
	struct result *result = trace_database_load(database, source, scope, true, err);

	if (!result)
		return -1;
	strings_add_all(warnings, &result->warnings);
	result_destroy(result);
	for (size_t i = 0; i < database->table_count; i++) {
		const struct trace_table *table = database->tables[i].table;

		/* An empty table would say that nothing happened. */
		if (source->info.groups & EVENTS_LIGHT &&
		    table->needs & EVENTS_HEAVY & ~groups_with_implied(source->info.groups))
			strings_add(warnings, "a light trace has no table %s", table->name);
		else if (virtual_table_replace(&database->tables[i], database->handle, err) < 0)
			return -1;
	}
	return 0;
}

static int copy_out(int fd, FILE *out, struct error *err)
{
	char buffer[1 << 16];
	ssize_t size_bytes = 0;

	while (!ferror(out) && (size_bytes = read(fd, buffer, sizeof(buffer))) > 0)
		fwrite(buffer, 1, (size_t)size_bytes, out);
	return size_bytes < 0 ? error_system(err, errno, "cannot read the temporary database") : 0;
}

int sqlite_export(struct source *source, const struct scope *scope, FILE *out,
		  struct strings *warnings, struct error *err)
{
	struct trace_database database;
	char *path;
	int fd = file_create_temporary(&path, err);

	if (fd < 0) {
		free(path);
		return -1;
	}
	int status = trace_database_open(&database, path, err);

	unlink(path);
	free(path);
	if (status == 0)
		status = write_tables(&database, source, scope, warnings, err);
	trace_database_close(&database);
	if (status == 0)
		status = copy_out(fd, out, err);
	close(fd);
	return status;
}
