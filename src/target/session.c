#include "target/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/shell.h"
#include "base/thread.h"
#include "base/units.h"
#include "target/cgroup.h"
#include "target/container.h"
#include "target/priority.h"
#include "target/privilege.h"
#include "target/stop.h"

/* What setting up may take beyond -d, so that a short -d works on a slow machine. */
#define SETUP_ALLOWANCE_NS (3 * NS_PER_S)

enum { OVERDUE_MS = 1000, ASK_EVERY_MS = 250 };

/* A session that was closed before its end, for as long as its commands run on. */
static struct session spared;

int target_count(const struct target_settings *settings)
{
	return !!settings->pids.count + !!settings->cgroup + !!settings->container +
	       settings->is_all + !!settings->command;
}

int target_check(const struct target_settings *settings, struct error *err)
{
	if (target_count(settings) == 1)
		return 0;
	return error_usage(err,
			   "give %s of -p PID, --cgroup PATH, --container NAME, -a and -- COMMAND",
			   target_count(settings) ? "only one" : "a target: one");
}

char *target_describe(const struct target_settings *settings)
{
	struct bytes text = {0};

	bytes_printf(&text, "%s", settings->is_all ? "-a" : "");
	if (settings->cgroup)
		bytes_printf(&text, "--cgroup %s", settings->cgroup);
	if (settings->container)
		bytes_printf(&text, "--container %s", settings->container);
	for (size_t i = 0; i < settings->pids.count; i++)
		bytes_printf(&text, "%s%u", i ? "," : "-p ", settings->pids.items[i]);
	for (size_t i = 0; settings->command && settings->command[i]; i++) {
		bytes_printf(&text, "%s", i ? " " : "-- ");
		shell_add_word(&text, settings->command[i]);
	}
	return (char *)text.items;
}

/* A thread's id stands for its process. */
static int add_process(struct session *session, pid_t id)
{
	int fd = process_open(id);

	if (fd < 0 && errno != ESRCH && proc_is_ours()) {
		id = (pid_t)process_status_number(id, "Tgid");
		fd = process_open(id);
	}
	if (fd < 0)
		return -1;
	vec_push(&session->targets, fd);
	vec_push(&session->pids, (uint32_t)id);
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0 ? -1 : 0;
}

static int output_of(int fd)
{
	return fd ? fd : -1;
}

static int find_account(struct session *session, struct error *err)
{
	const struct target_settings *settings = session->settings;

	if (settings->run_as && !settings->command && !settings->during &&
	    !settings->starts_other_commands)
		return error_usage(err, "--run-as goes with a command that hookline starts");
	return user_find(&session->account, settings->run_as, err);
}

int session_open(struct session *session, const struct target_settings *settings, struct error *err)
{
	*session = (struct session){.settings = settings,
				    .end_ns = UINT64_MAX,
				    .due_ns = UINT64_MAX,
				    .end_fd = -1,
				    .quit_fd = -1};
	if (target_check(settings, err) < 0 || stop_install(err) < 0 ||
	    find_account(session, err) < 0)
		return -1;
	priority_raise();
	session->end_fd = eventfd(0, EFD_CLOEXEC);
	session->quit_fd = eventfd(0, EFD_CLOEXEC);
	if (session->end_fd < 0 || session->quit_fd < 0)
		return error_system(err, errno, "cannot create an eventfd");
	if ((settings->cgroup || settings->container) &&
	    cgroup_require_version_2(settings->cgroup ? "--cgroup" : "--container", err) < 0)
		return -1;
	if (settings->cgroup)
		session->cgroup = mem_string(settings->cgroup);
	if (settings->container &&
	    !(session->cgroup = container_find("", settings->container, err)))
		return -1;
	session->mode = settings->is_all  ? TARGET_ALL
			: session->cgroup ? TARGET_CGROUP
					  : TARGET_PROCESSES;
	vec_for_each(id, &settings->pids)
		if (add_process(session, (pid_t)*id) < 0)
			return error_set(err, "no running process has the id %u", *id);
	if (session->cgroup)
		return cgroup_find(session->cgroup, &session->cgroup_id, err);
	if (!settings->command)
		return 0;
	if (child_hold(&session->command, settings->command, &session->account,
		       output_of(settings->command_output_fd), err) < 0)
		return -1;
	add_process(session, session->command.pid);
	return 0;
}

void session_list_processes(const struct session *session, struct ids *pids)
{
	if (session->mode == TARGET_ALL)
		process_list(pids);
	else if (session->mode == TARGET_CGROUP)
		cgroup_list_processes(session->cgroup, pids);
	else
		vec_for_each(pid, &session->pids)
			process_list_family((pid_t)*pid, pids);
}

int session_explain(const struct session *session, struct error *err)
{
	for (size_t i = 0; !err->is_usage && i < session->settings->pids.count; i++) {
		struct pollfd exit_event = {.fd = session->targets.items[i], .events = POLLIN};

		if (poll(&exit_event, 1, 0) <= 0)
			continue;
		*err = (struct error){0};
		return error_set(err, "process %u exited before hookline could attach",
				 session->pids.items[i]);
	}
	return -1;
}

void session_end(struct session *session)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t end_ns = session->end_ns;

	while (now_ns < end_ns &&
	       !atomic_compare_exchange_weak(&session->end_ns, &end_ns, now_ns)) {
	}
	eventfd_write(session->end_fd, 1);
}

static int time_to_wait_ms(const struct session *session)
{
	uint64_t end_ns = session->end_ns;
	uint64_t left_ms = (end_ns - min_u64(clock_now_ns(), end_ns)) / NS_PER_MS + 1;

	return (int)min_u64(left_ms, session->callbacks.has_ended ? ASK_EVERY_MS : INT32_MAX);
}

/* Returns false if it was told to quit first. */
static bool await_end(struct session *session)
{
	enum { TARGET, DURING, STOP, END, QUIT };
	const struct session_callbacks *callbacks = &session->callbacks;
	size_t exited = 0;

	while (clock_now_ns() < session->end_ns) {
		struct pollfd fds[] = {
			[TARGET] = {.fd = session->targets.count ? session->targets.items[exited]
								 : -1,
				    .events = POLLIN},
			[DURING] = {.fd = session->during.pid ? session->during.pid_fd : -1,
				    .events = POLLIN},
			[STOP] = {.fd = stop_fd(), .events = POLLIN},
			[END] = {.fd = session->end_fd, .events = POLLIN},
			[QUIT] = {.fd = session->quit_fd, .events = POLLIN},
		};
		int ready = poll(fds, ARRAY_COUNT(fds), time_to_wait_ms(session));

		if (fds[TARGET].revents && ++exited < session->targets.count)
			continue;
		if (fds[QUIT].revents && ready == 1)
			return false;
		session->has_command_ended = fds[TARGET].revents && session->command.pid;
		session->has_during_ended = fds[DURING].revents;
		if (ready > 0 || (callbacks->has_ended && callbacks->has_ended(callbacks->context)))
			break;
	}
	session_end(session);
	return true;
}

static void ask_commands_to_end(struct session *session)
{
	child_ask_to_end(&session->during);
	child_ask_to_end(&session->command);
}

/*
 * A thread of its own, so that the end is on time however busy the owner is. The owner gets a
 * moment for its last look at the target, and then this thread ends the hooks and the commands.
 */
static void *watch(void *argument)
{
	struct session *session = argument;
	const struct session_callbacks *callbacks = &session->callbacks;
	struct pollfd quit = {.fd = session->quit_fd, .events = POLLIN};

	privilege_keep_for(session->command.pid || session->during.pid ? USE_SIGNALS : 0);
	if (!await_end(session))
		return NULL;
	if (callbacks->on_end)
		callbacks->on_end(callbacks->context);
	if (poll(&quit, 1, OVERDUE_MS) > 0)
		return NULL;
	ask_commands_to_end(session);
	if (callbacks->on_overdue)
		callbacks->on_overdue(callbacks->context);
	return NULL;
}

static int start_watching(struct session *session, struct error *err)
{
	session->is_watching =
		start_thread(&session->watcher, "hookline-watch", watch, session, err) == 0;
	return session->is_watching ? 0 : -1;
}

static void count_duration_from(struct session *session, uint64_t time_ns)
{
	if (session->settings->duration_ns)
		session->end_ns = session->due_ns = time_ns + session->settings->duration_ns;
}

int session_begin_setup(struct session *session, struct error *err)
{
	count_duration_from(session, clock_now_ns() + SETUP_ALLOWANCE_NS);
	return start_watching(session, err);
}

bool session_finish_setup(struct session *session)
{
	session_stop_watching(session);
	return clock_now_ns() < session->end_ns;
}

int session_start(struct session *session, struct error *err)
{
	const struct target_settings *settings = session->settings;
	char *during[] = {"/bin/sh", "-c", (char *)settings->during, NULL};
	uint64_t begin_ns = clock_now_ns();

	if (settings->ready_file && file_touch(settings->ready_file, err) < 0)
		return -1;
	if (settings->command) {
		if (child_release(&session->command, err) < 0)
			return -1;
		begin_ns = *session->command.exec_ns;
	}
	session->start_ns = begin_ns + min_u64(settings->delay_ns, INT64_MAX / 2);
	count_duration_from(session, session->start_ns);
	if (settings->during && (child_hold(&session->during, during, &session->account,
					    output_of(settings->during_output_fd), err) < 0 ||
				 child_release(&session->during, err) < 0))
		return -1;
	return start_watching(session, err);
}

void session_stop_watching(struct session *session)
{
	eventfd_t count;

	if (!session->is_watching)
		return;
	eventfd_write(session->quit_fd, 1);
	pthread_join(session->watcher, NULL);
	eventfd_read(session->quit_fd, &count);
	session->is_watching = false;
}

/* Ctrl-C reaches the commands too, and may end them first. */
static bool ended_by_itself(bool has_ended)
{
	return has_ended && !stop_was_sent();
}

void session_check_during(const struct session *session, struct strings *warnings)
{
	int status =
		ended_by_itself(session->has_during_ended) ? child_status(&session->during) : 0;

	if (status)
		strings_add(warnings, "the --during command failed with status %d", status);
}

int session_command_signal(const struct session *session)
{
	return ended_by_itself(session->has_command_ended) ? child_signal(&session->command) : 0;
}

static void release(struct session *session)
{
	ask_commands_to_end(session);
	child_end(&session->during);
	child_end(&session->command);
	vec_for_each(fd, &session->targets)
		close(*fd);
	close(session->end_fd);
	close(session->quit_fd);
	vec_free(&session->targets);
	vec_free(&session->pids);
	user_free(&session->account);
	free(session->cgroup);
}

static const struct child *running_child(const struct session *session)
{
	if (child_is_running(&session->command))
		return &session->command;
	return child_is_running(&session->during) ? &session->during : NULL;
}

int session_close(struct session *session)
{
	if (!session->settings)
		return 0;
	session_stop_watching(session);
	priority_restore();
	int status =
		ended_by_itself(session->has_command_ended) ? child_status(&session->command) : 0;

	session->settings = NULL;
	session->callbacks = (struct session_callbacks){0};
	if (clock_now_ns() < session->end_ns && running_child(session))
		spared = *session;
	else
		release(session);
	return status;
}

const char *session_spared_command(void)
{
	const struct child *child = running_child(&spared);

	return !child ? NULL : child == &spared.during ? "the --during command" : child->path;
}

void session_await_spared(void)
{
	await_end(&spared);
}

void session_end_spared(void)
{
	if (spared.command.pid || spared.during.pid)
		release(&spared);
	spared = (struct session){0};
}
