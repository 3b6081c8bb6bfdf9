/*
 * All of the threads' time as stacks: name, user stack, syscall, kernel stack and state. The totals
 * are report's. Samples, where there are any, only divide the time in user code among its stacks.
 */

#include <string.h>

#include "analysis/analysis.h"
#include "trace/syscalls.h"

/* It has no padding, so that it can be a key. */
struct place {
	struct stacks stacks;
	char comm[COMM_BYTES];
	int32_t syscall;
	uint16_t state;
	uint16_t reason;
};

/* A wait's stacks come only at its end. */
struct unfinished_wait {
	struct place place;
	uint64_t blocked_ns;
};

struct wall_time {
	const struct query *query;
	struct dict times;		   /* nanoseconds by struct place */
	struct dict samples;		   /* the time that they stand for, by struct place */
	VEC(struct unfinished_wait) waits; /* by the thread's index */
};

static uint64_t *total_at(struct dict *totals, const struct place *place)
{
	return dict_ensure(totals, place, sizeof(*place), sizeof(uint64_t))->value;
}

static void settle(struct wall_time *self, const struct thread *thread, struct stacks stacks)
{
	struct unfinished_wait *wait = vec_slot(&self->waits, thread->index);

	wait->place.stacks = stacks;
	if (wait->blocked_ns)
		*total_at(&self->times, &wait->place) += wait->blocked_ns;
	*wait = (struct unfinished_wait){0};
}

static void on_span(void *state, const struct span *span)
{
	struct wall_time *self = state;
	struct place place = {.syscall = span->syscall, .state = span->state};
	struct unfinished_wait *wait = vec_slot(&self->waits, span->thread->index);

	memcpy(place.comm, span->thread->comm, COMM_BYTES);
	if (span->state != STATE_BLOCKED) {
		*total_at(&self->times, &place) += span->end_ns - span->start_ns;
		return;
	}
	place.reason = span->reason;
	if (memcmp(&place, &wait->place, sizeof(place)) != 0)
		settle(self, span->thread, (struct stacks){0});
	wait->place = place;
	wait->blocked_ns += span->end_ns - span->start_ns;
}

static void on_wait(void *state, const struct wait *wait)
{
	if (wait->was_blocked)
		settle(state, wait->thread, wait->stacks);
}

static void on_thread_end(void *state, const struct thread *thread)
{
	settle(state, thread, (struct stacks){0});
}

static void on_sample(void *state, const struct sample *sample)
{
	struct wall_time *self = state;
	struct place place = {
		.stacks = {.user = sample->stacks.user}, .syscall = NO_SYSCALL, STATE_USER};

	memcpy(place.comm, sample->thread->comm, COMM_BYTES);
	if (!sample->stacks.kernel->depth && sample->period_ns)
		*total_at(&self->samples, &place) += sample->period_ns;
}

static struct place without_stacks(const struct dict_entry *entry)
{
	struct place place = *(const struct place *)entry->key;

	place.stacks = (struct stacks){0};
	return place;
}

/* Each stack takes its share of what is left, so the last takes all and nothing is rounded off. */
static void divide_user_time(struct wall_time *self)
{
	struct dict sampled = {0};

	vec_for_each(entry, &self->samples.entries) {
		struct place whole = without_stacks(*entry);

		*total_at(&sampled, &whole) += *(const uint64_t *)(*entry)->value;
	}
	vec_for_each(entry, &self->samples.entries) {
		struct place whole = without_stacks(*entry);
		uint64_t weight = *(const uint64_t *)(*entry)->value;
		uint64_t *weight_left = total_at(&sampled, &whole);
		uint64_t *left_ns = total_at(&self->times, &whole);
		uint64_t share_ns = (unsigned __int128)*left_ns * weight / *weight_left;

		*weight_left -= weight;
		*left_ns -= share_ns;
		*total_at(&self->times, (const void *)(*entry)->key) += share_ns;
	}
	dict_free(&sampled, NULL);
}

static void put_place(struct table *table, const struct place *place,
		      enum architecture architecture)
{
	table_put_text(table, *place->comm ? place->comm : "[unnamed]");
	table_put_stack(table, place->stacks.user);
	if (place->syscall == NO_SYSCALL)
		table_put_null(table);
	else
		table_put_format(table, "sys_%s", syscall_label(architecture, place->syscall).text);
	table_put_stack(table, place->stacks.kernel);
	if (place->state == STATE_BLOCKED)
		table_put_format(table, "[blocked: %s]", reason_names[place->reason]);
	else
		table_put_format(table, "[%s]", state_names[place->state]);
}

static void report(void *state, struct result *result)
{
	static const struct column columns[] = {
		{.key = "comm", .type = CELL_TEXT, .fold = FOLD_FRAMES},
		{.key = "user", .type = CELL_STACK, .fold = FOLD_FRAMES},
		{.key = "syscall", .type = CELL_TEXT, .fold = FOLD_FRAMES},
		{.key = "kernel", .type = CELL_STACK, .fold = FOLD_FRAMES},
		{.key = "state", .type = CELL_TEXT, .fold = FOLD_FRAMES},
		{.key = "total_ns", .type = CELL_NS, .fold = FOLD_WEIGHT},
	};
	static const struct table_shape shape = {
		.key = "stacks", .layout = LAYOUT_GRID, COLUMNS(columns)};
	struct wall_time *self = state;
	struct table *table = result_add_table(result, &shape);

	divide_user_time(self);
	vec_for_each(entry, &self->times.entries) {
		put_place(table, (const void *)(*entry)->key,
			  model_info(self->query->model)->architecture);
		table_put_int(table, *(const int64_t *)(*entry)->value);
	}
	table_sort(table, "total_ns");
}

static void release(void *state)
{
	struct wall_time *self = state;

	dict_free(&self->times, NULL);
	dict_free(&self->samples, NULL);
	vec_free(&self->waits);
}

const struct analysis wall_time_analysis = {
	.name = "export",
	.state_bytes = sizeof(struct wall_time),
	.observer = {.on_span = on_span,
		     .on_wait = on_wait,
		     .on_sample = on_sample,
		     .on_thread_end = on_thread_end},
	.report = report,
	.release = release,
};
