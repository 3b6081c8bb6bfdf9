/* The rows of `strace`. */
#pragma once

#include "base/table.h"
#include "base/units.h"
#include "model/span.h"
#include "trace/calls/call.h"
#include "trace/event.h"

/* The call that a thread is in. */
struct open_syscall {
	const struct thread *thread; /* NULL if it is in none */
	unsigned id;
	uint64_t start_ns;
	uint64_t asleep_ns; /* when it first slept, or 0 */
	bool has_entry;	    /* otherwise it began unseen, and at most its descriptor is known */
	bool has_fd;
	bool is_split; /* it has had a row as unfinished */
	uint64_t args[CALL_ARGS];
	struct bytes pieces;
};

/* What is looked up once for each syscall id. */
struct call_kind {
	const struct call_form *forms;
	struct label name;
	bool never_returns;
	bool forks;
};

struct call_rows {
	struct table *table;
	const struct trace_info *info;
	size_t string_limit;
	struct call_kind kinds[SYSCALL_IDS];
	struct bytes text;
};

/* The struct must be zeroed. A string_limit of 0 is the usual one. */
void call_rows_init(struct call_rows *rows, const struct trace_info *info, size_t string_limit);
void call_rows_free(struct call_rows *rows);

const struct call_kind *call_rows_kind(struct call_rows *rows, unsigned id);
/* Whether a result is an error that the program sees. */
bool call_has_failed(int64_t result);

void call_rows_add_unfinished(struct call_rows *rows, const struct open_syscall *call);
/* exit is its EVENT_ARGS_EXIT, or NULL for a call that never returns. */
void call_rows_add_finished(struct call_rows *rows, const struct open_syscall *call,
			    const struct event *exit);

/*
 * A successful exec leaves no memory to read on the way out, so this takes the strings that were
 * not resident from its EVENT_EXEC_ARGS.
 */
void call_rows_complete_exec(struct call_rows *rows, struct open_syscall *call,
			     const struct event *exec);
