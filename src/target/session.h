/* One measurement of a TARGET: what it is, the commands that go with it, and when it ends. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/option.h"
#include "bpf/shared.h"
#include "target/child.h"
#include "target/process.h"

struct target_settings {
	struct ids pids;
	const char *cgroup;
	const char *container;
	bool is_all;
	char **command;
	uint64_t duration_ns; /* 0: no limit */
	uint64_t delay_ns;
	const char *during;
	const char *ready_file;
	const char *run_as;	    /* the user of the commands that hookline starts, or NULL */
	bool starts_other_commands; /* so run_as has a use without a command or during */
	/* The standard output of the command, and of --during. 0 leaves it alone. */
	int command_output_fd;
	int during_output_fd;
};

/* How many kinds of target are given. */
int target_count(const struct target_settings *settings);
/* Fails unless that is exactly one. */
int target_check(const struct target_settings *settings, struct error *err);
/* As the user would type it. The caller frees it. */
char *target_describe(const struct target_settings *settings) NEVER_NULL;

/* What the session's own thread does for its owner. Each may be NULL, and none may block. */
struct session_callbacks {
	void *context;
	/* Asked a few times a second: whether the measurement has ended for a reason of its own. */
	bool (*has_ended)(void *context);
	/* The end has come. */
	void (*on_end)(void *context);
	/* The owner is still busy a second after the end, and may be stuck: remove the hooks. */
	void (*on_overdue)(void *context);
};

/* It must not move once started. A zeroed one may be closed. */
struct session {
	const struct target_settings *settings;
	enum target_mode mode;
	struct ids pids; /* of processes, a command's included */
	char *cgroup;	 /* a path that cgroup_open() takes */
	uint64_t cgroup_id;
	struct user account;
	struct child command;
	struct child during;
	uint64_t start_ns; /* the delay is over */
	_Atomic uint64_t
		end_ns;	 /* UINT64_MAX while open-ended; once started, it only moves earlier */
	uint64_t due_ns; /* when -d runs out, or UINT64_MAX */
	int end_fd;	 /* readable once end_ns has passed */
	struct session_callbacks callbacks; /* set them between opening and starting */
	/* Its own. */
	struct pid_fds targets;
	pthread_t watcher;
	int quit_fd; /* tells the watcher to return */
	bool is_watching;
	/* By itself, which ended the measurement. */
	atomic_bool has_command_ended;
	atomic_bool has_during_ended;
};

/*
 * Checks the target, catches the stopping signals, and holds a command before its exec. Until the
 * session is closed, the calling thread and those that it starts have a raised priority.
 */
int session_open(struct session *session, const struct target_settings *settings,
		 struct error *err);
/* Appends the ids of the target's processes as they are now. */
void session_list_processes(const struct session *session, struct ids *pids);
/* For a failure to attach: blames a -p target that has exited since it was opened. Returns -1. */
int session_explain(const struct session *session, struct error *err);
/*
 * For an owner that may block between attaching and starting. Meanwhile the callbacks run as they
 * do later, and the session ends at a signal, or if that takes clearly longer than -d.
 */
int session_begin_setup(struct session *session, struct error *err);
/* Returns false if the session has ended meanwhile, and is not to be started. */
bool session_finish_setup(struct session *session);
/* Call it once the hooks are attached. */
int session_start(struct session *session, struct error *err);

/* Ends the measurement now, unless it has ended. */
void session_end(struct session *session);
/* After this no callback runs, so what they use may be freed. */
void session_stop_watching(struct session *session);

/* Adds a warning if the --during command has failed. */
void session_check_during(const struct session *session, struct strings *warnings);
/* The signal that killed the command and so ended the measurement, or 0. */
int session_command_signal(const struct session *session);
/*
 * Ends what hookline started. Returns the command's own status if it exited by itself, else 0.
 * Closing a session before its end is no reason to end its commands: see session_spared_command().
 */
int session_close(struct session *session);

/* The program that is still running from a session that was closed before its end, or NULL. */
const char *session_spared_command(void);
/* Waits for whatever would have ended that session. */
void session_await_spared(void);
/* Ends its commands, if there are any. */
void session_end_spared(void);
