#include "record/collectors/stack_namer.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/units.h"
#include "trace/stack_event.h"

/* Names stay in memory and in every keyframe, and looking one up takes a while. */
enum { MAX_NAMED_LOCKS = 4096, MAX_FUTEXES = 1024 };

struct followed {
	uint64_t gone_ns;    /* when it was found to have exited, or 0 */
	bool has_begun_exec; /* the mappings have told of an exec whose EVENT_EXEC is to come */
	bool is_met;
	uint64_t code_version; /* or 0 if its mappings have changed since it was given one */
	struct map futexes;    /* those that have been looked up */
};

static struct followed *followed(struct stack_namer *namer, uint32_t pid)
{
	return map_ensure(&namer->processes, pid, sizeof(struct followed));
}

static void release_followed(void *process)
{
	if (process)
		map_free(&((struct followed *)process)->futexes, NULL);
	free(process);
}

static void begin_program(struct stack_namer *namer, pid_t pid)
{
	followed(namer, pid)->code_version = 0;
	map_free(&followed(namer, pid)->futexes, NULL);
	runtimes_forget(namer->runtimes, pid);
	symbolizer_exec(namer->symbolizer, pid);
}

static void follow_mapping(struct stack_namer *namer, pid_t pid,
			   const struct mapping_record *record)
{
	struct mapping mapping = {
		.start = record->start,
		.end = record->start + record->size_bytes,
		.file_offset = record->file_offset,
		.inode = record->inode,
		.build_id.size_bytes = record->build_id_bytes,
		.path = record->path,
	};

	memcpy(mapping.build_id.bytes, record->build_id, sizeof(record->build_id));
	followed(namer, pid)->has_begun_exec |= !record->size_bytes;
	if (!record->size_bytes) {
		begin_program(namer, pid);
		return;
	}
	followed(namer, pid)->code_version = 0;
	symbolizer_map(namer->symbolizer, pid, &mapping);
	runtimes_map(namer->runtimes, pid, &mapping);
}

static void follow_unmapped(struct stack_namer *namer, const struct event *event)
{
	const struct unmapped_range *gaps = event->payload;

	followed(namer, event->a)->code_version = 0;
	for (size_t i = 0; i < event->payload_bytes / sizeof(*gaps); i++)
		symbolizer_unmap(namer->symbolizer, (pid_t)event->a, gaps[i].start, gaps[i].end);
}

static void follow_exec(struct stack_namer *namer, pid_t pid)
{
	struct followed *process = followed(namer, pid);

	/* Without the kernel's mapping records, /proc has to tell of the new program. */
	if (!process->has_begun_exec)
		begin_program(namer, pid);
	process->has_begun_exec = false;
}

void stack_namer_follow(struct stack_namer *namer, const struct event *event)
{
	const struct thread_record *thread = event->payload;

	if (event->kind == EVENT_MAPPING) {
		follow_mapping(namer, (pid_t)event->a, event->payload);
	} else if (event->kind == EVENT_UNMAPPED) {
		follow_unmapped(namer, event);
	} else if (event->kind == EVENT_EXEC) {
		follow_exec(namer, (pid_t)event->b);
	} else if (event->a == THREAD_BORN && thread->tid == thread->pid) {
		release_followed(map_remove(&namer->processes, thread->pid));
		followed(namer, thread->pid);
		symbolizer_fork(namer->symbolizer, (pid_t)thread->parent_pid, (pid_t)thread->pid);
		runtimes_fork(namer->runtimes, (pid_t)thread->parent_pid, (pid_t)thread->pid);
	}
}

struct meeting {
	struct runtimes *runtimes;
	pid_t pid;
};

static void meet_mapping(void *context, const struct mapping *mapping)
{
	const struct meeting *meeting = context;

	runtimes_map(meeting->runtimes, meeting->pid, mapping);
}

void stack_namer_meet(struct stack_namer *namer, pid_t pid)
{
	struct followed *process = followed(namer, pid);

	if (process->is_met)
		return;
	process->is_met = true;
	symbolizer_read_process(namer->symbolizer, pid);
	if (namer->runtimes)
		mappings_read(pid, meet_mapping,
			      &(struct meeting){.runtimes = namer->runtimes, .pid = pid},
			      &(struct error){0});
}

/* Asking is cheaper than watching every context switch for the last of each process. */
void stack_namer_sweep(struct stack_namer *namer, uint64_t done_ns)
{
	VEC(uint32_t) finished = {0};

	map_for_each(entry, &namer->processes) {
		struct followed *process = entry->value;

		if (process->gone_ns && process->gone_ns < done_ns)
			vec_push(&finished, entry->key);
		else if (!process->gone_ns && kill((pid_t)entry->key, 0) != 0 && errno == ESRCH)
			process->gone_ns = clock_now_ns();
	}
	vec_for_each(pid, &finished) {
		runtimes_forget(namer->runtimes, (pid_t)*pid);
		symbolizer_forget(namer->symbolizer, (pid_t)*pid);
		release_followed(map_remove(&namer->processes, *pid));
	}
	vec_free(&finished);
}

static void pack_kernel_stack(struct stack_namer *namer, const struct raw_stack *stack)
{
	for (size_t i = 0; i < stack->kernel_depth; i++) {
		struct bytes *packed = map_ensure(&namer->kernel_frames,
						  2 * stack->kernel[i] + (i > 0), sizeof(*packed));

		if (!packed->count) {
			struct kernel_frame named = kernel_symbols_frame(namer->kernel_symbols,
									 stack->kernel[i], i > 0);

			stack_pack_frame(packed, &named.frame);
		}
		bytes_add(&namer->payload, packed->items, packed->count);
	}
}

static bool pack_user_stack(struct stack_namer *namer, const struct raw_stack *stack)
{
	struct followed *process = followed(namer, stack->pid);

	if (!process->code_version)
		process->code_version = ++namer->last_code_version;
	return stack_repeats_pack(namer->repeats, stack, process->code_version, &namer->payload);
}

const struct bytes *stack_namer_name(struct stack_namer *namer, const struct raw_stack *stack,
				     enum stack_cause cause, uint32_t period_ns)
{
	struct stack_record record = {
		.cause = cause, .python_flags = stack->python_flags, .period_ns = period_ns};
	struct bytes *payload = &namer->payload;

	payload->count = 0;
	bytes_add(payload, &record, sizeof(record));
	pack_kernel_stack(namer, stack);
	record.kernel_bytes = payload->count - sizeof(record);
	memcpy(payload->items, &record, sizeof(record));
	if (stack->user_sp && stack->pid && !pack_user_stack(namer, stack))
		return NULL;
	payload->count = min_u64(payload->count, MAX_PAYLOAD_BYTES / 4);
	return payload;
}

char *stack_namer_new_lock(struct stack_namer *namer, const struct raw_stack *stack)
{
	if ((stack->cause != STACK_WAIT && stack->cause != STACK_ASLEEP) || !stack->futex ||
	    !stack->pid || namer->named_locks == MAX_NAMED_LOCKS)
		return NULL;
	struct followed *process = followed(namer, stack->pid);

	if (map_get(&process->futexes, stack->futex))
		return NULL;
	if (process->futexes.count == MAX_FUTEXES)
		map_free(&process->futexes, NULL);
	map_put(&process->futexes, stack->futex, process);
	char *name = symbolizer_variable(namer->symbolizer, (pid_t)stack->pid, stack->futex);

	namer->named_locks += name != NULL;
	return name;
}

static void release_frame(void *frame)
{
	vec_free((struct bytes *)frame);
	free(frame);
}

void stack_namer_free(struct stack_namer *namer)
{
	stack_repeats_destroy(namer->repeats);
	runtimes_destroy(namer->runtimes);
	symbolizer_destroy(namer->symbolizer);
	kernel_symbols_destroy(namer->kernel_symbols);
	map_free(&namer->kernel_frames, release_frame);
	map_free(&namer->processes, release_followed);
	vec_free(&namer->payload);
}
