/*
 * Tells the locks of user space from what only parks a thread: a futex by its operation, stack and
 * wake pattern, and a System V semaphore by being given back by whoever took it.
 */
#include <linux/futex.h>
#include <string.h>

#include "model/machine.h"

enum { COMMAND_MASK = 0x7f, LOCK_PI2 = 13, LOCK_FRAMES = 12, LOCK_HANDOVERS = 2 };
/* A process can use new addresses without end. Past this many, what was learnt is dropped. */
enum { MAX_USER_LOCKS = 1 << 16 };

/* A wait this long has a stack, so it need not be taken for a lock's on the word of earlier ones.
 */
#define LONG_WAIT_NS (50 * NS_PER_MS)

struct user_lock {
	uint64_t idle_until_ns; /* its holder was itself waiting for work until then */
	uint32_t handovers;	/* times that a thread waited on it and then woke it */
	uint8_t type;		/* enum lock_type, once it is known to be a lock */
	bool has_other_values;	/* some wait expected a value that no contended mutex has */
};

static bool futex_waits(uint32_t operation)
{
	uint32_t command = operation & COMMAND_MASK;

	return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
	       command == LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI;
}

/* A lock's own code calls none of the process's, so its outermost frame settles it. */
static enum lock_type type_in_stack(const struct stack *stack)
{
	static const struct {
		const char *part;
		enum lock_type type;
	} locks[] = {
		{"pthread_mutex_lock", LOCK_TYPE_MUTEX},
		{"pthread_mutex_timedlock", LOCK_TYPE_MUTEX},
		{"pthread_mutex_clocklock", LOCK_TYPE_MUTEX},
		{"pthread_rwlock_", LOCK_TYPE_READ_WRITE},
		{"__lll_lock_wait_private", LOCK_TYPE_LIBC},
		{"lock_contended", LOCK_TYPE_MUTEX},
		{"read_contended", LOCK_TYPE_READ_WRITE},
		{"write_contended", LOCK_TYPE_READ_WRITE},
		{"RawMutex::lock_slow", LOCK_TYPE_PARKING_LOT},
		{"RawRwLock::lock_", LOCK_TYPE_PARKING_LOT},
	};
	enum lock_type in_python = python_lock_type(stack);

	if (in_python)
		return in_python;
	for (size_t depth = min_u64(stack->depth, LOCK_FRAMES); depth--;) {
		const struct frame *frame = &stack->frames[depth];

		for (size_t i = 0; i < ARRAY_COUNT(locks); i++)
			if (strstr(frame->function, locks[i].part))
				return locks[i].type;
	}
	return LOCK_TYPE_NONE;
}

/* Those among which the object of the thread's call is. */
static struct map *locks_of(struct model *model, const struct task *task)
{
	if (task->call.role != ROLE_FUTEX)
		return &model->shared_locks;
	return &((struct live_process *)task->thread.process)->futexes;
}

static uint64_t key_of(const struct call *call)
{
	return call->role == ROLE_SEMAPHORE ? ~call->object : call->object;
}

static struct user_lock *find_lock(struct model *model, const struct task *task)
{
	return map_get(locks_of(model, task), key_of(&task->call));
}

static struct user_lock *ensure_lock(struct model *model, const struct task *task)
{
	struct map *locks = locks_of(model, task);

	if (locks->count >= MAX_USER_LOCKS)
		map_free(locks, free);
	return map_ensure(locks, key_of(&task->call), sizeof(struct user_lock));
}

static void see_release(struct user_lock *lock, uint64_t holder_idle_end_ns)
{
	lock->idle_until_ns = max_u64(lock->idle_until_ns, holder_idle_end_ns);
}

static void see_futex_wait(struct user_lock *lock, struct task *task)
{
	bool expects_two = task->call.fd & FUTEX_EXPECTS_TWO;

	lock->has_other_values |= !expects_two;
	task->taken_lock = expects_two ? task->call.object : 0;
}

/* Whoever has had to wait for a mutex wakes it on unlocking. A parked thread is woken by others. */
static void see_futex_wake(struct user_lock *lock, struct task *task)
{
	if (task->call.result > 0)
		see_release(lock, task->idle_end_ns);
	if (task->taken_lock != task->call.object)
		return;
	task->taken_lock = 0;
	if (++lock->handovers >= LOCK_HANDOVERS && !lock->has_other_values && !lock->type &&
	    !task->thread.process->is_go && !task->thread.is_housekeeping)
		lock->type = LOCK_TYPE_MUTEX;
}

static void see_futex_call(struct model *model, struct task *task)
{
	struct call *call = &task->call;
	bool waits = futex_waits(call->fd);
	/* A futex's first release can end before any wait for it has. */
	struct user_lock *lock =
		!waits && call->result > 0 ? ensure_lock(model, task) : find_lock(model, task);

	if (!lock)
		return;
	if (waits)
		see_futex_wait(lock, task);
	else
		see_futex_wake(lock, task);
	call->lock_type = lock->type;
}

static bool gives_semaphore_back(const struct task *task)
{
	int change = SEMAPHORE_CHANGE(task->call.fd);

	return task->call.role == ROLE_SEMAPHORE && task->taken_semaphore == task->call.object &&
	       (task->takes_by_zero ? change < 0 : change > 0);
}

static void see_semaphore_call(struct model *model, struct task *task)
{
	const struct call *call = &task->call;

	if (!call->object || (!call->has_result && !model->is_light) || call->result)
		return;
	if (gives_semaphore_back(task)) {
		ensure_lock(model, task)->type = LOCK_TYPE_SEMAPHORE;
		task->taken_semaphore = 0;
	} else if (SEMAPHORE_CHANGE(call->fd) <= 0) {
		task->taken_semaphore = call->object;
		task->takes_by_zero = SEMAPHORE_CHANGE(call->fd) == 0;
	}
}

void user_lock_see_call(struct model *model, struct task *task)
{
	if (!model->audience.on_wait.count)
		return;
	task_tell_lock_wait(model, task);
	if (task->call.role == ROLE_FUTEX)
		see_futex_call(model, task);
	else if (task->call.role == ROLE_SEMAPHORE)
		see_semaphore_call(model, task);
}

static void judge_futex(struct user_lock *lock, const struct call *call, const struct wait *wait)
{
	const struct stack *stack = wait->stacks.user;
	bool has_stack = stack && stack->depth;
	uint32_t command = call->fd & COMMAND_MASK;
	enum lock_type type;

	/* A Java thread parks at an address of its own, whatever it waits for. */
	if (has_stack && wait->thread->process->is_hotspot && hotspot_find_lock(stack, &type)) {
		lock->type = type;
		lock->has_other_values = true;
		return;
	}
	type = has_stack ? type_in_stack(stack) : LOCK_TYPE_NONE;
	if (command == FUTEX_LOCK_PI || command == LOCK_PI2)
		type = LOCK_TYPE_PI_MUTEX;
	if (type)
		lock->type = type;
	/* Some libraries park a thread at one address, for locks and for conditions alike. */
	else if (!(call->fd & FUTEX_EXPECTS_TWO) &&
		 (has_stack || wait_blocked_ns(wait) >= LONG_WAIT_NS))
		lock->type = LOCK_TYPE_NONE;
}

/* Only a holder has a use for SEM_UNDO, which gives the semaphore back if it dies. */
static void judge_semaphore(struct user_lock *lock, const struct call *call,
			    const struct task *waker)
{
	if (call->fd & SEMAPHORE_UNDOES ||
	    (waker && waker->call.object == call->object && gives_semaphore_back(waker)))
		lock->type = LOCK_TYPE_SEMAPHORE;
}

/* Where calls are not recorded, the stack is all that there is. */
static enum lock_type judge_stack(const struct wait *wait)
{
	const struct stack *stack = wait->stacks.user;
	enum lock_type type;

	if (wait->reason != REASON_FUTEX || !stack || !stack->depth)
		return LOCK_TYPE_NONE;
	if (wait->thread->process->is_hotspot && hotspot_find_lock(stack, &type))
		return type;
	return type_in_stack(stack);
}

enum lock_type user_lock_see_wait(struct model *model, struct task *task)
{
	const struct call *call = &task->call;
	bool is_on_file = call->role == ROLE_FLOCK || call->role == ROLE_FCNTL;

	if (!(model_info(model)->groups & CALL_GROUPS))
		return judge_stack(&task->wait);
	if (task->span.syscall == NO_SYSCALL || !role_may_lock(call->role) ||
	    (!call->object && !is_on_file))
		return LOCK_TYPE_NONE;
	struct user_lock *lock = ensure_lock(model, task);

	if (is_on_file) {
		lock->type = LOCK_TYPE_FILE;
	} else if (call->role == ROLE_SEMAPHORE) {
		judge_semaphore(lock, call, task_find(model, &task->wait.waker.who));
	} else {
		see_futex_wait(lock, task);
		judge_futex(lock, call, &task->wait);
	}
	/* The waiter can be running before the holder's own call has returned. */
	if (lock->type)
		see_release(lock, task->wait.waker.idle_end_ns);
	return lock->type;
}

uint64_t user_lock_idle_until_ns(struct model *model, const struct task *task)
{
	const struct user_lock *lock = find_lock(model, task);

	return lock ? lock->idle_until_ns : 0;
}
