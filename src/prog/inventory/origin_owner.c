/* The processes and pins that keep programs loaded. */
#include <bpf/bpf.h>
#include <dirent.h>
#include <fts.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/file.h"
#include "base/units.h"
#include "prog/inventory/origin.h"

/* The program behind a descriptor of a program or a link, or 0. */
static uint32_t program_of_descriptor(pid_t pid, int fd)
{
	char line[256];
	uint32_t id = 0;

	snprintf(line, sizeof(line), "/proc/%d/fdinfo/%d", pid, fd);
	FILE *file = fopen(line, "re");

	if (!file)
		return 0;
	while (!id && fgets(line, sizeof(line), file))
		if (starts_with(line, "prog_id:"))
			id = strtoul(line + strlen("prog_id:"), NULL, 10);
	fclose(file);
	return id;
}

static struct loaded_program *add_perf_event(struct inventory *programs, pid_t pid, int fd)
{
	static const char *const kinds[] = {
		[BPF_FD_TYPE_RAW_TRACEPOINT] = "raw_tp", [BPF_FD_TYPE_TRACEPOINT] = "tracepoint",
		[BPF_FD_TYPE_KPROBE] = "kprobe",	 [BPF_FD_TYPE_KRETPROBE] = "kretprobe",
		[BPF_FD_TYPE_UPROBE] = "uprobe",	 [BPF_FD_TYPE_URETPROBE] = "uretprobe",
	};
	char name[256] = "";
	uint32_t size = sizeof(name), id, kind;
	__u64 offset, address;

	if (bpf_task_fd_query(pid, fd, 0, name, &size, &id, &kind, &offset, &address) != 0 ||
	    kind >= ARRAY_COUNT(kinds))
		return NULL;
	struct loaded_program *program = inventory_find(programs, id);

	if (offset)
		origin_add(program, "%s:%s+%#llx", kinds[kind], name, offset);
	else
		origin_add(program, "%s:%s", kinds[kind], name);
	return program;
}

static struct loaded_program *inspect_descriptor(struct inventory *programs, pid_t pid, int fd)
{
	char path[64], kind[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
	if (readlink(path, kind, sizeof(kind) - 1) < 0)
		return NULL;
	if (strcmp(kind, "anon_inode:[perf_event]") == 0)
		return add_perf_event(programs, pid, fd);
	if (starts_with(kind, "anon_inode:bpf"))
		return inventory_find(programs, program_of_descriptor(pid, fd));
	return NULL;
}

/* Returns the next entry of a folder whose name is a number, or -1. */
static int next_number(DIR *folder)
{
	uint64_t number;

	for (struct dirent *entry; (entry = readdir(folder));)
		if (parse_count(entry->d_name, &number))
			return (int)number;
	return -1;
}

static void inspect_process(struct inventory *programs, pid_t pid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	DIR *folder = opendir(path);

	if (!folder)
		return;
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	for (int fd; (fd = next_number(folder)) >= 0;) {
		struct loaded_program *program = inspect_descriptor(programs, pid, fd);

		if (program && !program->owner_pid) {
			program->owner_pid = pid;
			file_read_line(path, program->owner_comm, sizeof(program->owner_comm));
		}
	}
	closedir(folder);
}

void origin_find_owners(struct inventory *programs, pid_t group)
{
	DIR *folder = programs->count ? opendir("/proc") : NULL;

	if (!folder)
		return;
	for (pid_t pid; (pid = next_number(folder)) >= 0;)
		if (!group || getpgid(pid) == group)
			inspect_process(programs, pid);
	closedir(folder);
}

uint32_t origin_of_pin(const char *path)
{
	int fd = bpf_obj_get(path);

	if (fd < 0)
		return 0;
	uint32_t id = program_of_descriptor(getpid(), fd);

	close(fd);
	return id;
}

static void add_pins(struct inventory *programs, char *root)
{
	FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);

	if (!walk)
		return;
	for (FTSENT *entry; (entry = fts_read(walk));) {
		struct loaded_program *program =
			entry->fts_info == FTS_F
				? inventory_find(programs, origin_of_pin(entry->fts_path))
				: NULL;

		if (program)
			strings_add(&program->pins, "%s", entry->fts_path);
	}
	fts_close(walk);
}

void origin_find_pins(struct inventory *programs)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");

	if (!mounts)
		return;
	for (struct mntent *mount; (mount = getmntent(mounts));)
		if (strcmp(mount->mnt_type, "bpf") == 0)
			add_pins(programs, mount->mnt_dir);
	endmntent(mounts);
}
