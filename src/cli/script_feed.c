#include "cli/script_feed.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/units.h"
#include "cli/message.h"
#include "script/runtime/run.h"

#define PIPE_BYTES MIB

/* The script's process. The first thing in its pipe is a struct error, which is empty on success.
 */
struct sender {
	int fd;
	bool has_answered;
	FILE *out;
	const struct event_stamp *stamp; /* of what is being printed, or NULL */
	struct map lines; /* struct script_line, by thread: a line can take several calls */
};

static void answer(struct sender *sender, const struct error *err)
{
	sender->has_answered = true;
	file_write_all(sender->fd, err, sizeof(*err));
}

static void on_running(void *sender)
{
	answer(sender, &(struct error){0});
}

static int on_attached(void *sender, struct error *err)
{
	return 0;
}

static void on_stamp(void *context, const struct event_stamp *stamp)
{
	struct sender *sender = context;

	fflush(sender->out);
	sender->stamp = stamp;
}

static void send_line(const struct sender *sender, struct script_line *line)
{
	if (line && line->length)
		file_write_all(sender->fd, line, sizeof(*line));
	free(line);
}

/* What belongs to no thread, such as BEGIN's lines and the maps, is printed. */
static ssize_t take_output(void *context, const char *text, size_t length)
{
	struct sender *sender = context;
	const struct event_stamp *stamp = sender->stamp;

	if (!stamp)
		return (ssize_t)fwrite(text, 1, length, stderr);
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '\n') {
			send_line(sender, map_remove(&sender->lines, stamp->ids));
			continue;
		}
		struct script_line *line = map_ensure(&sender->lines, stamp->ids, sizeof(*line));

		line->time_ns = stamp->time_ns;
		line->cpu = (uint32_t)stamp->cpu;
		line->pid = (uint32_t)(stamp->ids >> 32);
		if (line->length < sizeof(line->text))
			line->text[line->length++] = text[i];
	}
	return (ssize_t)length;
}

static void warn(const char *text)
{
	message_note("warning: %s", text);
}

static int run_script(struct sender *sender, const char *path, const struct bytes *text,
		      const struct live_settings *live, struct error *err)
{
	struct target_settings target = {.cgroup = live->target.cgroup,
					 .container = live->target.container};
	struct session session = {0};

	target.is_all = !target_count(&target);
	if (session_open(&session, &target, err) < 0)
		return -1;
	struct script_options options = {.cgroup_session = session.cgroup ? &session : NULL,
					 .btf_path = live->btf_path,
					 .downloads = live->detail.downloads,
					 .stamps_events = true,
					 .warn = warn};
	struct script *script = script_compile(path, text, &options, err);

	sender->out = fopencookie(sender, "w", (cookie_io_functions_t){.write = take_output});
	if (!script || !sender->out)
		return script ? error_system(err, errno, "cannot take the script's output") : -1;
	int status = script_run(script,
				&(struct run_options){.out = sender->out,
						      .messages = stderr,
						      .is_quiet = true,
						      .session = &session,
						      .on_attached = on_attached,
						      .on_running = on_running,
						      .on_stamp = on_stamp,
						      .context = sender},
				err);

	map_for_each(entry, &sender->lines)
		send_line(sender, entry->value);
	return status;
}

static _Noreturn void be_script(int fd, const char *path, const struct bytes *text,
				const struct live_settings *live)
{
	struct sender sender = {.fd = fd};
	struct error err = {0};

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	/* It ends when the recorder says so, and not at the terminal's Ctrl-C. */
	setpgid(0, 0);
	signal(SIGTTOU, SIG_IGN);
	bool has_failed = run_script(&sender, path, text, live, &err) < 0;

	if (!sender.has_answered)
		answer(&sender, has_failed ? &err : &(struct error){0});
	else if (has_failed)
		message_error(&err);
	_exit(has_failed);
}

static int await_answer(const struct script_feed *feed, struct error *err)
{
	ssize_t size_bytes;

	do
		size_bytes = read(feed->fd, err, sizeof(*err));
	while (size_bytes < 0 && errno == EINTR);
	if (size_bytes != sizeof(*err))
		return error_set(err, "the script ended before its probes were attached");
	fcntl(feed->fd, F_SETFL, O_NONBLOCK);
	return *err->message ? -1 : 0;
}

int script_feed_start(const char *path, struct live_settings *settings, struct error *err)
{
	struct bytes text = {0};
	int ends[2];

	if (file_read(path, SCRIPT_MAX_BYTES, &text, err) < 0 ||
	    (pipe2(ends, O_CLOEXEC) != 0 && error_system(err, errno, "cannot create a pipe"))) {
		vec_free(&text);
		return -1;
	}
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
	pid_t pid = fork();

	if (pid == 0) {
		close(ends[0]);
		be_script(ends[1], path, &text, settings);
	}
	int code = errno;

	vec_free(&text);
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return error_system(err, code, "cannot start the script");
	}
	settings->script = (struct script_feed){.pid = pid, .fd = ends[0]};
	return await_answer(&settings->script, err);
}

void script_feed_stop(const struct script_feed *feed)
{
	if (!feed->pid)
		return;
	kill(feed->pid, SIGTERM);
	close(feed->fd);
	while (waitpid(feed->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
}
