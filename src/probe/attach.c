#include "probe/attach.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "probe/loader.h"

#define PMU_FOLDER "/sys/bus/event_source/devices/"

enum { RETURN_FLAG = 1, SEMAPHORE_SHIFT = 32, MAX_CLOSED_IN_PLACE = 8 };

/* One thread may close attachments while another adds to them. */
static pthread_mutex_t attachments_lock = PTHREAD_MUTEX_INITIALIZER;

/* BPF_LINK_CREATE's argument for a multi-uprobe link, which older headers lack. */
struct multi_uprobe_request {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, flags;
	int32_t pid, padding;
};

static int create_multi_uprobe(struct multi_uprobe_request *request)
{
	request->attach_type = ATTACH_MULTI_UPROBE;
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof(*request));
}

bool attach_has_multi_uprobe(void)
{
	uint64_t offset = 0;
	int program_fd = loader_load_empty(BPF_PROG_TYPE_KPROBE, ATTACH_MULTI_UPROBE, 0);
	struct multi_uprobe_request request = {.program_fd = program_fd,
					       .path = (uintptr_t) "/",
					       .offsets = (uintptr_t)&offset,
					       .count = 1};

	if (program_fd < 0)
		return false;
	/* Only a kernel that has these links gets as far as objecting to the folder. */
	bool has_links = create_multi_uprobe(&request) < 0 && errno == EBADF;

	/* The first ones matched a thread instead of its process. The fix also refuses this pid. */
	request.pid = -1;
	has_links = has_links && create_multi_uprobe(&request) < 0 && errno == EINVAL;
	close(program_fd);
	return has_links;
}

bool attach_has_multi_kprobe(void)
{
	const char *name = "no such function";
	int program_fd = loader_load_empty(BPF_PROG_TYPE_KPROBE, ATTACH_MULTI_KPROBE, 0);
	LIBBPF_OPTS(bpf_link_create_opts, options, .kprobe_multi = {.syms = &name, .cnt = 1});

	if (program_fd < 0)
		return false;
	/* Only a kernel that has these links gets as far as looking for the name. */
	int refusal = bpf_link_create(program_fd, 0, (int)ATTACH_MULTI_KPROBE, &options);

	close(program_fd);
	return refusal == -ESRCH;
}

bool attach_has_kprobe(void)
{
	return access(PMU_FOLDER "kprobe", F_OK) == 0;
}

/* The type of perf event that is a uprobe or a kprobe, or -1 with errno set. */
static int pmu_type(bool is_uprobe)
{
	const char *path = is_uprobe ? PMU_FOLDER "uprobe/type" : PMU_FOLDER "kprobe/type";
	char type[16];

	return file_read_line(path, type, sizeof(type)) ? (int)strtol(type, NULL, 10) : -1;
}

bool attach_may_uprobe(void)
{
	int type = pmu_type(true);
	struct perf_event_attr attr = {.type = type, .size = sizeof(attr)};

	/* Only who may gets as far as being told that the path is missing. */
	return type >= 0 && syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0 &&
	       errno == EINVAL;
}

static int keep(struct attachments *attachments, int fd, struct error *err)
{
	if (fd < 0 && errno == EMFILE) {
		error_system(err, errno, "each probe takes a descriptor on this kernel");
		return error_hint(err, "choose fewer, or raise the limit with ulimit -n");
	}
	if (fd < 0)
		return error_system(err, errno, "the kernel refused the probe");
	pthread_mutex_lock(&attachments_lock);
	if (attachments->is_closed)
		close(fd);
	else
		vec_push(&attachments->fds, fd);
	pthread_mutex_unlock(&attachments_lock);
	return 0;
}

static int attach_event(struct attachments *attachments, int program_fd,
			struct perf_event_attr attr, pid_t pid, int cpu, uint64_t cookie,
			struct error *err)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);

	attr.size = sizeof(attr);
	attr.disabled = true;
	int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return keep(attachments, fd, err);
	/* A link holds its event open. */
	int link_fd = cookie ? bpf_link_create(program_fd, fd, BPF_PERF_EVENT, &options) : -1;
	bool is_set = cookie ? link_fd >= 0 : ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) == 0;
	bool is_on = is_set && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
	int status = keep(attachments, is_on ? (cookie ? link_fd : fd) : -1, err);

	if (cookie || !is_on)
		close(fd);
	if (link_fd >= 0 && !is_on)
		close(link_fd);
	return status;
}

static int attach_singly(struct attachments *attachments, int program_fd,
			 const struct probe_sites *sites, struct error *err)
{
	int type = pmu_type(sites->path);

	if (type < 0)
		return errno == EMFILE
			       ? keep(attachments, -1, err)
			       : error_system(err, EOPNOTSUPP, "this kernel was built without %s",
					      sites->path ? "uprobes" : "kprobes");
	for (size_t i = 0; i < sites->count; i++) {
		const struct probe_site *site = &sites->items[i];
		struct perf_event_attr attr = {
			.type = type,
			.config = site->semaphore << SEMAPHORE_SHIFT | sites->is_return,
			.config1 = (uintptr_t)(sites->path ? sites->path : site->function),
			.config2 = site->offset,
		};

		if (attach_event(attachments, program_fd, attr, sites->pid ? sites->pid : -1,
				 sites->pid ? -1 : 0, site->cookie, err) < 0)
			return -1;
	}
	return 0;
}

static int attach_together(struct attachments *attachments, int program_fd,
			   const struct probe_sites *sites, struct error *err)
{
	size_t count = sites->count;
	__u64 *places = mem_array(count, 3 * sizeof(*places));
	__u64 *semaphores = places + count;
	__u64 *cookies = semaphores + count;
	uint32_t flags = sites->is_return ? RETURN_FLAG : 0;
	struct multi_uprobe_request uprobes = {.program_fd = program_fd,
					       .path = (uintptr_t)sites->path,
					       .offsets = (uintptr_t)places,
					       .semaphores = (uintptr_t)semaphores,
					       .cookies = (uintptr_t)cookies,
					       .count = count,
					       .flags = flags,
					       .pid = sites->pid};
	LIBBPF_OPTS(bpf_link_create_opts, kprobes,
		    .kprobe_multi = {.flags = flags,
				     .cnt = count,
				     .syms = (const char **)places,
				     .cookies = cookies});

	for (size_t i = 0; i < count; i++) {
		const struct probe_site *site = &sites->items[i];

		places[i] = sites->path ? site->offset : (uintptr_t)site->function;
		semaphores[i] = site->semaphore;
		cookies[i] = site->cookie;
	}
	int fd = sites->path ? create_multi_uprobe(&uprobes)
			     : bpf_link_create(program_fd, 0, (int)ATTACH_MULTI_KPROBE, &kprobes);
	int status = keep(attachments, fd, err);

	free(places);
	return status;
}

int attach_probes(struct attachments *attachments, int program_fd, const struct probe_sites *sites,
		  struct error *err)
{
	attachments->has_user_probes |= sites->path != NULL;
	return (sites->is_multi ? attach_together : attach_singly)(attachments, program_fd, sites,
								   err);
}

int attach_tracepoint(struct attachments *attachments, int program_fd, uint32_t id, uint64_t cookie,
		      struct error *err)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = id};

	/* The program belongs to the tracepoint, so it runs on every CPU. */
	return attach_event(attachments, program_fd, attr, -1, 0, cookie, err);
}

int attach_raw(struct attachments *attachments, int program_fd, const char *name, struct error *err)
{
	return keep(attachments, bpf_raw_tracepoint_open(name, program_fd), err);
}

int attach_sampler(struct attachments *attachments, int program_fd,
		   const struct perf_event_attr *attr, struct error *err)
{
	size_t before = attachments->fds.count;

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		if (attach_event(attachments, program_fd, *attr, -1, cpu, 0, err) < 0 &&
		    err->code != ENODEV)
			return -1;
	return attachments->fds.count > before ? 0 : error_system(err, ENODEV, "no CPU has it");
}

int attach_sampler_to(struct attachments *attachments, int program_fd,
		      const struct perf_event_attr *attr, pid_t pid, struct error *err)
{
	struct perf_event_attr inherited = *attr;
	char *pattern = mem_printf("/proc/%d/task/*", pid);
	glob_t threads = {0};
	int status = glob(pattern, GLOB_NOSORT, NULL, &threads) == 0
			     ? 0
			     : error_system(err, ESRCH, "cannot list the threads of %d", pid);

	inherited.inherit = true;
	for (size_t i = 0; status == 0 && i < threads.gl_pathc; i++) {
		pid_t tid = (pid_t)strtol(strrchr(threads.gl_pathv[i], '/') + 1, NULL, 10);

		if (attach_event(attachments, program_fd, inherited, tid, -1, 0, err) < 0 &&
		    err->code != ESRCH)
			status = -1;
	}
	globfree(&threads);
	free(pattern);
	return status;
}

static int compare_fds(const void *left, const void *right)
{
	return ORDER(*(const int *)left, *(const int *)right);
}

/* Holds only the attachments, sorted, until gate_fd's other end closes; exiting removes them. */
static void hold_until_released(const struct attachments *attachments, int gate_fd)
{
	unsigned next = STDIN_FILENO + 1;
	char byte;

	dup2(gate_fd, STDIN_FILENO);
	vec_for_each(fd, &attachments->fds) {
		for (; next < (unsigned)*fd; next++)
			close((int)next);
		next = *fd + 1;
	}
	closefrom((int)next);
	while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
		continue;
}

static void close_all(struct attachments *attachments, size_t most_in_place)
{
	int gate[2];
	bool is_handed_over = attachments->fds.count > most_in_place && pipe2(gate, O_CLOEXEC) == 0;

	if (is_handed_over) {
		vec_sort(&attachments->fds, compare_fds);
		pid_t child = fork();

		/* A grandchild, so that nobody has to wait for it. */
		if (child == 0 && fork() == 0)
			hold_until_released(attachments, gate[0]);
		if (child == 0)
			_exit(0);
		if (child > 0)
			waitpid(child, NULL, 0);
	}
	vec_for_each(fd, &attachments->fds)
		close(*fd);
	vec_free(&attachments->fds);
	if (is_handed_over) {
		close(gate[0]);
		close(gate[1]);
	}
}

static void close_locked(struct attachments *attachments, size_t most_in_place)
{
	pthread_mutex_lock(&attachments_lock);
	attachments->is_closed = true;
	close_all(attachments, most_in_place);
	pthread_mutex_unlock(&attachments_lock);
}

void attachments_close(struct attachments *attachments)
{
	close_locked(attachments, MAX_CLOSED_IN_PLACE);
}

void attachments_hand_over(struct attachments *attachments)
{
	close_locked(attachments, attachments->has_user_probes ? MAX_CLOSED_IN_PLACE : 0);
}
