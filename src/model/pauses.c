#include "model/machine.h"

/* Samples that are this many periods apart have had a wait between them. */
enum { COLLECTION_GAP = 3 };

void model_add_pause(struct model *model, struct pause pause)
{
	struct process *process = pause.thread->process;

	pause.start_ns = max_u64(pause.start_ns, model->start_ns);
	if (!pause.kind->is_stall) {
		struct pause_history *history = process->pauses ?: mem_alloc(sizeof(*history));

		process->pauses = history;
		pause.start_ns = max_u64(pause.start_ns,
					 history->ring[(history->count - 1) % KEPT_PAUSES].end_ns);
		if (pause.end_ns > pause.start_ns) {
			history->ring[history->count % KEPT_PAUSES].start_ns = pause.start_ns;
			history->ring[history->count++ % KEPT_PAUSES].end_ns = pause.end_ns;
		}
	}
	if (pause.end_ns > pause.start_ns)
		vec_for_each(listener, &model->audience.on_pause)
			listener->observer->on_pause(listener->state, &pause);
}

uint64_t pauses_next_edge(const struct pause_history *history, uint64_t from_ns, uint64_t to_ns,
			  bool *is_paused)
{
	*is_paused = false;
	for (size_t age = 0; history && age < min_u64(history->count, KEPT_PAUSES); age++) {
		size_t slot = (history->count - 1 - age) % KEPT_PAUSES;

		if (history->ring[slot].end_ns <= from_ns)
			break;
		*is_paused = history->ring[slot].start_ns <= from_ns;
		if (*is_paused)
			return min_u64(history->ring[slot].end_ns, to_ns);
		to_ns = min_u64(history->ring[slot].start_ns, to_ns);
	}
	return to_ns;
}

bool pauses_cover(const struct pause_history *history, uint64_t from_ns, uint64_t to_ns)
{
	bool is_paused;
	uint64_t edge_ns = pauses_next_edge(history, from_ns, to_ns, &is_paused);

	return is_paused && edge_ns - from_ns >= to_ns - edge_ns;
}

/* Each sample stands for the period before it, and those in a row for one collection. */
void pauses_see_sample(struct model *model, struct task *task, const struct sample *sample,
		       const struct pause_kind *collection)
{
	bool goes_on =
		collection && task->collecting_ns &&
		sample->time_ns - task->collecting_until_ns < COLLECTION_GAP * sample->period_ns;
	struct pause pause = {.thread = &task->thread,
			      .start_ns = sample->time_ns - sample->period_ns,
			      .end_ns = sample->time_ns,
			      .earlier_ns = goes_on ? task->collecting_ns : 0,
			      .kind = collection,
			      .stack = sample->stacks.user};

	task->collecting_ns = collection ? pause.earlier_ns + sample->period_ns : 0;
	task->collecting_until_ns = sample->time_ns;
	if (collection)
		model_add_pause(model, pause);
}
