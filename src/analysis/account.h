/* Where a thread's time went, by state and by reason, and the tables that show it. */
#pragma once

#include "analysis/rows.h"

struct account {
	uint64_t state_ns[THREAD_STATES];
	uint64_t blocked_ns[REASONS];
	uint64_t steal_ns; /* of the time on a CPU */
	uint64_t syscalls;
	uint64_t faults;
};

struct account_row {
	struct thread_row thread;
	struct account account;
};

static inline void account_add_span(struct account *account, const struct span *span)
{
	account->state_ns[span->state] += span->end_ns - span->start_ns;
	if (span->state == STATE_BLOCKED)
		account->blocked_ns[span->reason] += span->end_ns - span->start_ns;
	if (span->is_entry)
		++*(span->state == STATE_FAULT ? &account->faults : &account->syscalls);
}

void account_add(struct account *account, const struct account *more);
uint64_t account_cpu_ns(const struct account *account);
uint64_t account_lifetime_ns(const struct account *account);

/* In a light trace, syscall time includes the faults and interrupts of any part in full detail. */
uint64_t account_shown_ns(const struct model *model, const uint64_t *state_ns, enum state state);
/* These two put a null for a state that a light trace cannot see. */
void account_put_ns(struct table *table, const struct model *model, const uint64_t *state_ns,
		    enum state state);
void account_put_share(struct table *table, const struct model *model, const uint64_t *state_ns,
		       enum state state, uint64_t whole_ns);

/* Adds "threads", "processes", "total", "contained" and "hidden" for rows of struct account_row. */
void accounts_report(struct thread_rows *rows, const struct query *query, struct result *result);
