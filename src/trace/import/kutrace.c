/* Turns KUtrace's spans back into the events between them. */
#include "trace/import/kutrace.h"

#include <string.h>

#include "trace/syscalls.h"

/* The scheduler's time outside any syscall, which hookline has no state for. */
enum { IRQ_SCHEDULER = IRQ_CPU + 0x9ff };

static void survey_span(struct import_thread *thread, struct note *note)
{
	if (thread->last_wake)
		thread->last_wake->a = note->cpu;
	thread->last_wake = NULL;
	thread->last_run = note;
	if (note->comm && !*thread->record.comm)
		strncpy(thread->record.comm, note->comm, COMM_BYTES - 1);
}

static uint8_t wait_flag(uint64_t letter)
{
	return letter == 'd'   ? THEN_WAITS_FOR_DISK
	       : letter == 'n' ? THEN_WAITS_FOR_NET
	       : letter == 'p' ? THEN_WAITS_FOR_PIPE
			       : 0;
}

/* The rows do not say why a thread left its CPU. It slept unless it came back without a wakeup. */
static void survey(struct importer *importer)
{
	importer->source.info.groups = EVENTS_THREADS | EVENTS_SCHED | EVENTS_REASONS |
				       EVENTS_SYSCALLS | EVENTS_IRQS | EVENTS_FAULTS | EVENTS_IDLE |
				       EVENTS_MARKS;
	for (size_t i = 0; i < importer->note_count; i++) {
		struct note *note = &importer->notes[i];
		struct import_thread *thread = import_thread(
			importer, note->kind == ROW_WAKE ? note->other_tid : note->tid);

		if (note->kind <= ROW_SCHEDULER)
			survey_span(thread, note);
		else if (note->kind == ROW_WAKE)
			thread->last_wake = note;
		if (thread->last_run && note->kind == ROW_WAKE)
			thread->last_run->flags |= THEN_SLEEPS;
		else if (thread->last_run && note->kind == ROW_WAIT)
			thread->last_run->flags |= wait_flag(note->a);
	}
	map_for_each(entry, &importer->threads) {
		struct import_thread *thread = entry->value;

		if (thread->last_run)
			thread->last_run->flags |= THEN_SLEEPS;
	}
}

static bool is_exiting(const struct importer *importer, const struct import_thread *thread)
{
	return thread->call != NO_CALL &&
	       syscall_class_of(importer->source.info.architecture, thread->call).traits &
		       SYSCALL_ENDS_THREAD;
}

static void switch_to(struct importer *importer, const struct note *note)
{
	const struct stage *stage = &importer->stages[note->cpu];
	const struct import_thread *prev = import_thread(importer, stage->tid);
	uint8_t then = stage->tid == TID_IDLE ? 0 : stage->last->flags;
	uint32_t flags = (then & THEN_SLEEPS ? SCHED_SLEEPS : 0) |
			 (then & THEN_WAITS_FOR_DISK ? SCHED_IO_WAIT : 0);

	if (prev->last_run == stage->last && is_exiting(importer, prev))
		flags |= SCHED_DEAD;
	import_switch(importer, note->cpu, note->tid, flags,
		      then & THEN_WAITS_FOR_NET	   ? FD_SOCKET
		      : then & THEN_WAITS_FOR_PIPE ? FD_PIPE
						   : FD_NONE);
}

static void set_fault(struct importer *importer, uint16_t cpu, struct import_thread *thread,
		      bool is_in_fault)
{
	if (thread->is_in_fault == is_in_fault)
		return;
	thread->is_in_fault = is_in_fault;
	import_emit(importer,
		    (struct event){.kind = is_in_fault ? EVENT_FAULT_ENTER : EVENT_FAULT_EXIT,
				   .cpu = cpu,
				   .aux = is_in_fault && thread->call != NO_CALL ? FAULT_IN_KERNEL
										 : 0});
}

static int call_of(const struct note *note)
{
	return note->kind == ROW_CALL ? (int)note->other_tid : NO_CALL;
}

/* An interrupted syscall is several rows, and a row of user code is all that shows its end. */
static void set_call(struct importer *importer, const struct note *note,
		     struct import_thread *thread)
{
	int call = call_of(note);

	set_fault(importer, note->cpu, thread, false);
	if (thread->call != call && thread->call != NO_CALL)
		import_exit_call(importer, note->cpu, thread->result);
	/* The rows have too few bits of a futex's address to tell one from another. */
	if (thread->call != call)
		import_enter_call(importer, note->cpu, call,
				  importer->roles[call] == ROLE_FUTEX ? 0 : note->a >> 32, 0);
	thread->result = (int32_t)note->a;
}

static void replay_span(struct importer *importer, const struct note *note)
{
	struct stage *stage = &importer->stages[note->cpu];
	bool is_arrival = !stage->is_known || stage->tid != note->tid;
	struct import_thread *thread = import_introduce(importer, note->tid, 0, note->comm);

	if (!stage->is_known)
		import_place(importer, note->cpu, note->tid);
	else if (is_arrival)
		switch_to(importer, note);
	stage->last = (struct note *)note;
	import_exit_irq(importer, note->cpu);
	/* KUtrace puts an empty row of user code before a syscall that it had not seen begin. */
	if (is_arrival && note->kind == ROW_USER && !note->b)
		return;
	if (note->tid != TID_IDLE && !thread->has_run)
		thread->call = call_of(note);
	import_state_mode(importer, note->cpu, thread);
	if (note->kind == ROW_IRQ)
		import_enter_irq(importer, note->cpu, (uint32_t)note->a, note->names[0]);
	else if (note->tid == TID_IDLE)
		return;
	else if (note->kind == ROW_FAULT)
		set_fault(importer, note->cpu, thread, true);
	else if (note->kind != ROW_SCHEDULER)
		set_call(importer, note, thread);
	else if (thread->call == NO_CALL && !thread->is_in_fault)
		import_enter_irq(importer, note->cpu, IRQ_SCHEDULER, "scheduler");
}

static void replay_mark(struct importer *importer, const struct note *note)
{
	struct {
		struct mark_record record;
		char name[MARK_NAME_BYTES + 1];
	} mark = {.record = {.type = MARK_INSTANT}};

	strncpy(mark.name, note->names[0], MARK_NAME_BYTES);
	import_emit(importer,
		    (struct event){.kind = EVENT_MARK,
				   .cpu = note->cpu,
				   .payload = &mark,
				   .payload_bytes = sizeof(mark.record) + strlen(mark.name)});
}

static void replay(struct importer *importer, const struct note *note)
{
	if (note->kind <= ROW_SCHEDULER) {
		replay_span(importer, note);
	} else if (note->kind == ROW_WAKE) {
		import_introduce(importer, note->other_tid, 0, NULL);
		import_wake(importer, note->cpu, note->other_tid, (uint32_t)note->a, WAKER_UNKNOWN);
	} else if (note->kind == ROW_MARK) {
		replay_mark(importer, note);
	} else if (note->kind == ROW_END) {
		import_vacate(importer, note->cpu);
	}
}

const struct dialect kutrace_dialect = {.read = kutrace_read, .survey = survey, .replay = replay};
