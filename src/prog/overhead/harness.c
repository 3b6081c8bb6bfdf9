/* The process that repeats an operation. */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "prog/overhead/operation_kinds.h"
#include "target/family.h"
#include "target/privilege.h"
#include "target/stop.h"

/* A real-time process that never slept would starve the kernel's own threads on its CPU. */
#define BURST_NS (50 * NS_PER_MS)
#define REST_NS (2 * NS_PER_MS)
enum { WARM_UP_PART = 10, FINISH_PATIENCE_MS = 1000 };

/* In memory that the harness shares with hookline. */
struct run_report {
	atomic_bool should_stop;
	int pin_errno, priority_errno, lock_errno, set_up_errno;
	uint64_t done, failed;
	int last_errno, last_status;
	uint64_t times_ns[];
};

static void steady_process(const struct operation *operation, const struct run *run)
{
	struct run_report *report = run->report;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	if (operation->cpu >= 0) {
		CPU_SET(operation->cpu, &cpus);
		report->pin_errno = sched_setaffinity(0, sizeof(cpus), &cpus) ? errno : 0;
	}
	memset(report->times_ns, 0, run->report_bytes - sizeof(*report));
	report->lock_errno = mlock(report, run->report_bytes) ? errno : 0;
	/* What it starts could run for any length of time, and so runs at the usual priority. */
	if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
			       &(struct sched_param){.sched_priority = 1}) != 0)
		report->priority_errno = errno;
}

static void repeat(struct bench *bench, struct run_limits limits, struct run_report *report)
{
	const struct operation_kind *kind = bench->operation->kind;
	uint64_t began_ns = clock_now_ns(), rested_ns = began_ns;

	while (report->done < limits.count && !report->should_stop) {
		long result = kind->prepare ? kind->prepare(bench) : 0;
		uint64_t start_ns = clock_now_ns();

		result = result < 0 ? result : kind->act(bench);
		uint64_t end_ns = clock_now_ns();

		if (result < 0) {
			report->failed++;
			report->last_errno = errno;
			report->last_status = bench->status;
		}
		if (limits.keeps_times)
			report->times_ns[report->done] = end_ns - start_ns;
		report->done++;
		if (kind->tidy)
			kind->tidy(bench, result);
		if (limits.duration_ns && end_ns - began_ns >= limits.duration_ns)
			break;
		if (end_ns - rested_ns > BURST_NS) {
			nanosleep(&(struct timespec){.tv_nsec = REST_NS}, NULL);
			rested_ns = clock_now_ns();
		}
	}
}

/* Tells hookline that it is ready, and waits for the word to begin. */
static void run_harness(const struct operation *operation, struct run_limits limits,
			const struct run *run, int gate_fd)
{
	static struct bench bench; /* a thread of its own may read it until the process ends */
	char word = 0;

	bench.operation = operation;
	prctl(PR_SET_NAME, OPERATION_COMM);
	setpgid(0, 0);
	stop_restore();
	steady_process(operation, run);
	if (!privilege_leave() || user_become(&operation->account) < 0 ||
	    (operation->kind->set_up && operation->kind->set_up(&bench) < 0))
		run->report->set_up_errno = errno;
	/* Only now, as a change of user clears it. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (write(gate_fd, &word, 1) == 1 && read(gate_fd, &word, 1) == 1 &&
	    !run->report->set_up_errno)
		repeat(&bench, limits, run->report);
}

int operation_start(const struct operation *operation, struct run_limits limits, struct run *run,
		    struct error *err)
{
	int gate[2];
	char word;

	run->report_bytes =
		sizeof(*run->report) + (limits.keeps_times ? limits.count * sizeof(uint64_t) : 0);
	run->report = mmap(NULL, run->report_bytes, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (run->report == MAP_FAILED)
		return error_system(err, errno, "cannot allocate the harness's buffer");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0) {
		munmap(run->report, run->report_bytes);
		return error_system(err, errno, "cannot start the harness");
	}
	run->gate_fd = gate[0];
	run->pid = fork();
	if (run->pid == 0) {
		close(gate[0]);
		run_harness(operation, limits, run, gate[1]);
		_exit(0);
	}
	int code = errno;

	close(gate[1]);
	/* If it has died instead, operation_finish() says so. */
	while (run->pid > 0 && read(run->gate_fd, &word, 1) < 0 && errno == EINTR)
		continue;
	if (run->pid > 0)
		return 0;
	close(gate[0]);
	munmap(run->report, run->report_bytes);
	return error_system(err, code, "cannot start the harness");
}

void operation_release(struct run *run)
{
	send(run->gate_fd, "", 1, MSG_NOSIGNAL);
}

bool operation_wait(const struct run *run, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = run->gate_fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static void note_denial(struct operation *operation, int code, const char *what)
{
	char *text = mem_printf("the harness could not %s (%s), so its times are noisier", what,
				strerror(code));

	if (code && !strings_contain(&operation->warnings, text))
		strings_add(&operation->warnings, "%s", text);
	free(text);
}

/* Returns false if the harness died by itself. */
static bool reap(struct run *run)
{
	int status = 0;

	run->report->should_stop = true;
	shutdown(run->gate_fd, SHUT_WR);
	bool is_stuck = !operation_wait(run, FINISH_PATIENCE_MS);

	if (is_stuck)
		family_end(&(struct family){.leader = run->pid}, "the command");
	while (waitpid(run->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	close(run->gate_fd);
	return !status || is_stuck;
}

int operation_finish(struct operation *operation, struct run *run, struct outcome *outcome,
		     struct error *err)
{
	int status = reap(run) ? 0 : error_set(err, "the harness was killed");
	const struct run_report *report = run->report;
	bool has_times = run->report_bytes > sizeof(*report);

	note_denial(operation, report->pin_errno, "pin itself to a CPU");
	note_denial(operation, report->priority_errno, "run under SCHED_FIFO");
	note_denial(operation, report->lock_errno, "lock its buffer in memory");
	for (uint64_t i = report->done / WARM_UP_PART; has_times && i < report->done; i++)
		vec_push(&outcome->times, report->times_ns[i]);
	outcome->done += report->done;
	outcome->failed += report->failed;
	outcome->last_errno = report->last_errno ?: outcome->last_errno;
	outcome->last_status = report->last_status ?: outcome->last_status;
	if (report->set_up_errno)
		status = error_system(err, report->set_up_errno, "cannot set up %s",
				      operation->label);
	else if (operation->command && report->last_errno == ENOENT)
		status = error_system(err, ENOENT, "cannot run %s", operation->command[0]);
	munmap(run->report, run->report_bytes);
	return status;
}

void outcome_warn(const struct outcome *outcome, const char *name, struct strings *warnings)
{
	if (outcome->failed)
		strings_add(warnings, "%s of %s operations failed (%s): %s",
			    format_count(outcome->failed).text, format_count(outcome->done).text,
			    name,
			    outcome->last_errno ? strerror(outcome->last_errno)
						: "the exit status was not 0");
}
