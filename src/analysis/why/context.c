#include "analysis/why/context.h"

#include "base/sparse.h"
#include "trace/syscalls.h"

void context_start(struct why_context *context, const struct query *query)
{
	context->query = query;
}

static void free_records(void *totals)
{
	free(((struct thread_totals *)totals)->records);
}

void context_free(struct why_context *context)
{
	thread_rows_free(&context->threads, free_records);
	map_free(&context->processes, free);
}

struct thread_totals *context_add_thread(struct why_context *context, const struct thread *thread)
{
	struct thread_totals *totals = thread_rows_add(&context->threads, thread, sizeof(*totals));

	totals->records = mem_array(context->record_words, sizeof(*totals->records));
	totals->process = map_ensure(&context->processes, thread->process->serial,
				     sizeof(struct process_state));
	totals->is_housekeeping = thread->is_housekeeping;
	if (!totals->process->first_seen_ns)
		totals->process->first_seen_ns = model_now_ns(context->query->model);
	return totals;
}

struct thread_totals *context_find_thread(struct why_context *context, const struct who *who)
{
	const struct thread *thread = model_thread(context->query->model, who->tid);

	if (!thread || !thread->is_selected || (who->serial && who->serial != thread->serial))
		return NULL;
	return context_thread(context, thread);
}

/* Most detectors have seen nothing of a short thread, and there can be many thousands of those. */
static void pack(const struct why_context *context, struct thread_totals *totals)
{
	if (!totals)
		return;
	uint64_t *packed = sparse_pack(totals->records, context->record_words);

	free(totals->records);
	totals->records = packed;
	totals->is_packed = true;
}

void context_unpack(struct why_context *context, struct thread_totals *totals)
{
	uint64_t *packed = totals->records;

	pack(context, context->unpacked);
	context->unpacked = totals;
	totals->records = mem_resize(NULL, context->record_words, sizeof(*totals->records));
	totals->is_packed = false;
	sparse_unpack(packed, totals->records, context->record_words);
	free(packed);
}

void context_end_thread(struct why_context *context, const struct thread *thread)
{
	struct process_state *process = map_get(&context->processes, thread->process->serial);

	pack(context, (struct thread_totals *)*vec_slot(&context->threads.live, thread->index));
	thread_rows_end(&context->threads, thread);
	if (process)
		process->is_go = thread->process->is_go;
}

uint64_t thread_active_ns(const struct thread_totals *totals)
{
	uint64_t active_ns =
		account_cpu_ns(&totals->account) + totals->account.state_ns[STATE_RUNQUEUE];

	for (int cause = CAUSE_FIRST_HOLD_UP; cause < CAUSES; cause++)
		active_ns += totals->blocked_ns[cause];
	return active_ns;
}

const struct stack *thread_stack_since(const struct thread_totals *totals, uint64_t since_ns)
{
	return totals->sampled_ns >= since_ns ? totals->sampled_stack : NULL;
}

struct label context_place(const struct why_context *context, int syscall, bool is_in_fault)
{
	if (is_in_fault)
		return (struct label){"a page fault"};
	if (syscall == NO_SYSCALL)
		return (struct label){"the kernel"};
	return syscall_label(model_info(context->query->model)->architecture, (unsigned)syscall);
}
