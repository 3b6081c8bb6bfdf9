/* Scenes for `why` from written events: one that has a cause, and a twin that has not. */
#pragma once

#include "analysis/run.h"
#include "play.h"
#include "unit.h"

enum { MS = 1000, END_US = 1000 * MS };

struct scene {
	const char *name;
	void (*play)(struct batch *play, bool is_sick);
	const char *findings; /* of the sick one, each with its cost in milliseconds */
};

#define SCENE(function, wanted)                                                                    \
	{                                                                                          \
		.name = #function, .play = (function), .findings = (wanted)                        \
	}

static inline void add(struct batch *play, uint64_t time_us, uint32_t tid, enum event_kind kind,
		       uint32_t aux, uint64_t a)
{
	play_add(play, time_us, tid, (struct event){.kind = kind, .aux = aux, .a = a});
}

static inline void end_wait(struct batch *play, uint64_t time_us, uint32_t tid, uint32_t waker)
{
	play_wake(play, time_us, tid, waker);
	play_resume(play, time_us, tid);
}

static inline void wait_in(struct batch *play, uint64_t start_us, uint64_t end_us, uint32_t tid,
			   uint32_t syscall)
{
	play_block(play, start_us, tid, syscall);
	end_wait(play, end_us, tid, 0);
}

/* Threads from 1, all of one process or each its own. */
static inline void add_threads(struct batch *play, uint32_t count, bool are_processes)
{
	for (uint32_t tid = 1; tid <= count; tid++) {
		struct thread_record record = {
			.tid = tid, .pid = are_processes ? tid : 1, .comm = "pool"};

		play_add(play, 0, 0,
			 (struct event){.kind = EVENT_THREAD,
					.a = THREAD_SEEN,
					.payload = &record,
					.payload_bytes = sizeof(record)});
		add(play, 0, tid, EVENT_CPU, CPU_FOUND, tid);
	}
}

struct recording {
	struct source source;
	struct batch play;
	size_t read_count;
};

/* One at a time, as the end of a file's chunk may come anywhere. */
static inline ssize_t read_event(struct source *source, const struct event **events,
				 struct error *err)
{
	struct recording *recording = (struct recording *)source;

	*events = recording->play.events.items + recording->read_count;
	if (recording->read_count == recording->play.events.count)
		return 0;
	recording->read_count++;
	return 1;
}

static inline struct result *ask_why(void (*play)(struct batch *, bool), bool is_sick,
				     struct scope scope)
{
	struct recording recording = {.source = {.info = play_info, .read = read_event}};
	struct job job = {.analysis = analysis_find("why"), .query = {.path = "a.hlt"}};
	struct error err;

	recording.source.info.groups |= EVENTS_STACKS | SOCKET_GROUPS;
	play(&recording.play, is_sick);
	if (vec_last(&recording.play.events)->time_ns <= play_ns(END_US))
		add(&recording.play, END_US, 0, EVENT_TICK, 0, 0);
	assert_int_equal(analyses_run(&recording.source, &job, 1, &scope, NULL, &err), 0);
	batch_free(&recording.play);
	return job.result;
}

static inline const struct cell *cell_of(const struct table *table, size_t row, const char *key)
{
	return &table_row(table, row)[table_column(table, key)];
}

/* Destroys the result. */
static inline void expect_findings(struct result *result, const char *wanted)
{
	const struct table *findings = result_table(result, "findings");
	struct bytes text = {0};

	for (size_t row = 0; row < table_rows(findings); row++)
		bytes_printf(&text, "%s%s %g", row ? ", " : "",
			     cell_of(findings, row, "kind")->text,
			     ratio(cell_of(findings, row, "cost_ns")->integer, NS_PER_MS));
	assert_string_equal(text.count ? (const char *)text.items : "", wanted);
	vec_free(&text);
	result_destroy(result);
}

static inline void the_cause_is_found_and_its_twin_is_spared(void **state)
{
	const struct scene *scene = *state;

	expect_findings(ask_why(scene->play, true, (struct scope){0}), scene->findings);
	expect_findings(ask_why(scene->play, false, (struct scope){0}), "");
}

static inline struct CMUnitTest test_of_scene(struct scene *scene)
{
	return (struct CMUnitTest){.name = scene->name,
				   .test_func = the_cause_is_found_and_its_twin_is_spared,
				   .initial_state = scene};
}
