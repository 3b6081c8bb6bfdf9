/* lock_contention: threads queue for a lock in user space. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/why/detector.h"
#include "analysis/why/gil_holders.h"

enum { HOLDER_SAMPLE_RARITY = 8, HANDOVER_SLOTS = 256 };

struct lock_key {
	const struct process_state *process; /* NULL if processes share it */
	uint64_t shared_type;
	uint64_t address; /* or whatever else the object of its waits is */
};

struct lock {
	enum lock_type type;
	uint64_t address;
	bool has_others;   /* that are reported as this one */
	uint64_t stuck_ns; /* of the waits, in those that it never ended */
	struct cost waits;
	struct cost unreleased;
	struct map releases; /* the time waited, by the stack that ended it */
	struct map holders;  /* the same by the stack that was running, for the interpreter lock */
};

/* One turn at a lock, and the code that ended it. */
struct hold {
	uint64_t start_ns; /* or 0 if that is not known */
	uint64_t end_ns;
	const struct stack *releaser;
};

/* A thread's latest wait for a lock, and the hold that took most of it. */
struct handover {
	uint32_t tid;
	uint64_t lock;
	uint64_t ready_ns;
	struct hold longest;
};

struct locks {
	struct detection detection;
	struct dict by_key;
	struct gil_holders gil_holders;
	struct handover handovers[HANDOVER_SLOTS]; /* by tid */
};

/* Of a thread, in its present call. */
struct record {
	uint64_t off_cpu_ns;
};

static bool is_shared(enum lock_type type)
{
	return type == LOCK_TYPE_FILE || type == LOCK_TYPE_SEMAPHORE;
}

static struct lock *lock_at(struct locks *self, const struct thread_totals *totals,
			    uint64_t address, enum lock_type type)
{
	struct lock_key key = {.process = is_shared(type) ? NULL : totals->process,
			       .shared_type = is_shared(type) ? type : 0,
			       .address = address};
	struct lock *lock = dict_ensure(&self->by_key, &key, sizeof(key), sizeof(*lock))->value;

	lock->type = type;
	lock->address = address;
	return lock;
}

static uint64_t overlap_ns(const struct hold *hold, const struct wait *wait)
{
	return hold->end_ns - min_u64(max_u64(hold->start_ns, wait->cause_start_ns), hold->end_ns);
}

/*
 * A release wakes one waiter, who then wakes the next. That one may have waited longer for the
 * first holder than for its waker.
 */
static const struct stack *find_holder(struct locks *self, const struct wait *wait)
{
	uint64_t lock = lock_parks_each_thread(wait->lock_type) ? wait->lock_type : wait->object;
	const struct handover *before = &self->handovers[wait->waker.who.tid % HANDOVER_SLOTS];
	struct hold longest = {.end_ns = wait->ready_ns, .releaser = wait->waker.stack};

	if (before->tid == wait->waker.who.tid && before->lock == lock &&
	    before->ready_ns <= wait->ready_ns) {
		longest.start_ns = before->ready_ns;
		if (overlap_ns(&before->longest, wait) > overlap_ns(&longest, wait))
			longest = before->longest;
	}
	self->handovers[wait->thread->tid % HANDOVER_SLOTS] =
		(struct handover){.tid = wait->thread->tid,
				  .lock = lock,
				  .ready_ns = wait->ready_ns,
				  .longest = longest};
	return longest.releaser;
}

static void on_wait(void *state, struct thread_totals *totals, const struct wait *wait)
{
	const struct model *model = ((struct locks *)state)->detection.context->query->model;

	if (model_syscall(model, wait->syscall).role == ROLE_FUTEX)
		((struct record *)record_of(state, totals))->off_cpu_ns +=
			wait->end_ns - wait->start_ns;
	if (wait->cause != CAUSE_LOCK || wait->lock_type == LOCK_TYPE_KERNEL)
		return;
	struct lock *lock = lock_at(state, totals, wait->object, wait->lock_type);

	cost_add(wait->is_unreleased ? &lock->unreleased : &lock->waits, totals,
		 charge_of(wait->cause_start_ns, wait_blocked_ns(wait), 0), wait->stacks.user);
	stacks_add(&lock->releases, find_holder(state, wait), wait_blocked_ns(wait));
	if (wait->lock_type == LOCK_TYPE_INTERPRETER)
		gil_holders_blame(&((struct locks *)state)->gil_holders, wait, &lock->holders);
}

static void on_sample(void *state, struct thread_totals *totals, const struct sample *sample)
{
	gil_holders_add(&((struct locks *)state)->gil_holders, sample);
}

/* With short critical sections, much of the cost is the futex calls themselves. */
static void on_call(void *state, struct thread_totals *totals, const struct call *call)
{
	struct record *record = record_of(state, totals);
	uint64_t duration_ns = call->end_ns - call->start_ns;
	uint64_t cpu_ns = duration_ns - min_u64(record->off_cpu_ns, duration_ns);

	record->off_cpu_ns = 0;
	/* A call that lasts longer has lost a switch. */
	if (call->lock_type && !call->is_cut && cpu_ns < NS_PER_MS)
		cost_add(&lock_at(state, totals, call->object, call->lock_type)->waits, totals,
			 (struct charge){.total_ns = cpu_ns, .cpu_ns = cpu_ns}, NULL);
}

static void release_lock(void *value)
{
	struct lock *lock = value;

	cost_free(&lock->waits);
	cost_free(&lock->unreleased);
	map_free(&lock->releases, free);
	map_free(&lock->holders, free);
}

/* Of the processes with the same name as this thread's, as those of a pool have. */
static uint64_t pool_input_wait_end_ns(const struct why_context *context,
				       const struct thread_totals *member)
{
	uint64_t end_ns = 0;

	for_each_thread(totals, context)
	{
		if (!strcmp(totals->row.process_comm, member->row.process_comm))
			end_ns = max_u64(end_ns, totals->process->input_wait_end_ns);
	}
	return end_ns;
}

/*
 * A lock that was never released is a hang, unless a thread of the process was waiting for input:
 * that may be its holder, keeping idle workers back.
 */
static bool is_stuck(const struct why_context *context, const struct lock *lock,
		     const struct process_state *process)
{
	const struct cost *waits = &lock->unreleased;

	if (lock->waits.all.count || !waits->worst_thread)
		return true;
	return (process ? process->input_wait_end_ns
			: pool_input_wait_end_ns(context, waits->worst_thread)) <=
	       waits->all.worst_start_ns;
}

static bool is_interpreter_lock(const struct lock *lock)
{
	return lock->type == LOCK_TYPE_INTERPRETER;
}

/* Locks that the same function waits for are one problem, and may well be one lock. */
static void add_to_group(const struct why_context *context, struct dict *groups,
			 const struct lock_key *key, struct lock *lock)
{
	if (is_stuck(context, lock, key->process)) {
		cost_merge(&lock->waits, &lock->unreleased);
		lock->stuck_ns = lock->unreleased.all.total_ns;
	}
	if (!lock->waits.all.count)
		return;
	const char *caller = is_interpreter_lock(lock)
				     ? lock_type_names[lock->type]
				     : stack_caller(stacks_heaviest(&lock->waits.by_stack));
	char *name = mem_printf("%s %" PRIu64 " %" PRIx64 " %s",
				cost_main_thread(&lock->waits)->row.process_comm, key->shared_type,
				caller ? 0 : key->address, caller ? caller : "");
	struct lock *group = dict_ensure(groups, name, strlen(name), sizeof(*group))->value;

	/* A read-write lock has two futexes, side by side. */
	group->has_others |= group->type && max_u64(group->address, lock->address) -
							    min_u64(group->address, lock->address) >
						    (is_shared(lock->type) ? 0 : sizeof(uint32_t));
	group->stuck_ns += lock->stuck_ns;
	if (!group->type || lock->waits.all.total_ns > group->waits.all.total_ns) {
		group->type = lock->type;
		group->address = lock->address;
	}
	cost_merge(&group->waits, &lock->waits);
	stacks_merge(&group->releases, &lock->releases);
	stacks_merge(&group->holders, &lock->holders);
	free(name);
}

static bool is_hang(const struct lock *lock)
{
	return 2 * lock->stuck_ns > lock->waits.all.total_ns;
}

/* Samples that cover little of the waiting have missed the holder, which was asleep. */
static const struct stack *sampled_holder(const struct lock *lock)
{
	uint64_t sampled_ns = 0;

	map_for_each(entry, &lock->holders)
		sampled_ns += *(const uint64_t *)entry->value;
	return sampled_ns >= lock->waits.all.total_ns / HOLDER_SAMPLE_RARITY
		       ? stacks_heaviest(&lock->holders)
		       : NULL;
}

static char *summary_of(const struct lock *lock, const char *name, const struct stack *releaser)
{
	const struct cost *cost = &lock->waits;
	bool has_releaser = !is_hang(lock) && *stack_where(releaser).text;

	return mem_printf(
		"%s queued%s for %s: %s, %s.%s%s%s%s", cost_who(cost).text, cost_where(cost).text,
		name, count_of(cost->all.count, "wait").text, cost_share(cost).text,
		is_hang(lock) ? " It was still held when the window ended." : "",
		!has_releaser						 ? ""
		: lock->type == LOCK_TYPE_PYTHON || sampled_holder(lock) ? " It was held in "
									 : " It was released in ",
		has_releaser ? stack_caller(releaser) : "", has_releaser ? "." : "");
}

static const char *advice_for(const struct lock *lock)
{
	if (is_hang(lock))
		return "This may be a deadlock: see what the holder waits for, and take locks in one "
		       "order everywhere.";
	if (is_interpreter_lock(lock))
		return "Only one thread runs Python code at a time: use processes for the computing.";
	return "Hold the lock for less time: move slow work out from under it, or split what it "
	       "guards between several locks.";
}

static char *name_of(const struct model *model, const struct lock *lock)
{
	const char *type = lock_type_names[lock->type];
	const char *others = lock->has_others ? " and others like it" : "";

	if (is_interpreter_lock(lock) || lock_parks_each_thread(lock->type) || !lock->address)
		return mem_printf("the %s", type);
	if (lock->type == LOCK_TYPE_FILE)
		return mem_printf("the %s on inode %" PRIu64 "%s", type, lock->address, others);
	if (lock->type == LOCK_TYPE_SEMAPHORE)
		return mem_printf("the %s %u of set %u%s", type, SEMAPHORE_NUMBER(lock->address),
				  SEMAPHORE_SET(lock->address), others);
	uint32_t pid = cost_main_thread(&lock->waits)->row.pid;
	const char *variable = model_name(model, NAME_LOCK, LOCK_NAME_ID(pid, lock->address));

	/* A futex that is not at the start of its variable may be one member of many. */
	if (variable)
		return mem_printf("the %s %s%.*s%s", type, strchr(variable, '+') ? "in " : "",
				  (int)strcspn(variable, "+"), variable, others);
	return mem_printf("the %s at 0x%" PRIx64 "%s", type, lock->address, others);
}

static void report_lock(struct why_context *context, const struct lock *lock)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Waiting code"),
		STACK_EVIDENCE("releaser_stack", "Released by"),
		{.key = "lock", .type = CELL_TEXT},
		{.key = "is_unreleased", .type = CELL_BOOL},
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	const struct cost *cost = &lock->waits;
	const struct stack *releaser = sampled_holder(lock) ?: stacks_heaviest(&lock->releases);
	char *name = name_of(context->query->model, lock);
	struct finding finding = {
		.kind = "lock_contention",
		.cost = cost,
		.code = sampled_holder(lock),
		.is_interpreter_lock = is_interpreter_lock(lock),
		.summary = summary_of(lock, name, releaser),
		.advice = advice_for(lock),
		.tool = "offcputime",
		.evidence = &shape,
	};
	struct table *evidence = finding_add(context, &finding);

	evidence_put_stack(evidence, releaser);
	table_put_text(evidence, name + strlen("the "));
	table_put_int(evidence, is_hang(lock));
	free(name);
}

static void report(void *state)
{
	struct locks *self = state;
	struct why_context *context = self->detection.context;
	struct dict groups = {0};

	vec_for_each(entry, &self->by_key.entries)
		add_to_group(context, &groups, (const void *)(*entry)->key, (*entry)->value);
	vec_for_each(entry, &groups.entries) {
		const struct lock *lock = (*entry)->value;

		if (cost_is_real(&lock->waits, context) ||
		    lock->waits.all.worst_ns >= LOCK_STALL_NS)
			report_lock(context, lock);
	}
	dict_free(&groups, release_lock);
}

static void release(void *state)
{
	dict_free(&((struct locks *)state)->by_key, release_lock);
	gil_holders_free(&((struct locks *)state)->gil_holders);
}

const struct detector locks_detector = {
	.state_bytes = sizeof(struct locks),
	.record_bytes = sizeof(struct record),
	.roles = BIT(ROLE_FUTEX),
	.on_call = on_call,
	.on_wait = on_wait,
	.on_sample = on_sample,
	.report = report,
	.release = release,
};
