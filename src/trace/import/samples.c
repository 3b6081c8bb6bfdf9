#include "trace/import/samples.h"

#include "base/affix.h"
#include "trace/import/scan.h"
#include "trace/import/tracepoints.h"
#include "trace/stack_event.h"

enum {
	MAX_FRAME_TEXT_BYTES = 4096,
	MAX_STACK_BYTES = MAX_PAYLOAD_BYTES / 2,
	MAX_GAPS = 1 << 16,
	/* What perf record takes unless told. */
	DEFAULT_PERIOD_NS = NS_PER_S / 4000,
};

static const struct time_event {
	const char *name;
	bool counts_ns;
} time_events[] = {
	{.name = "cpu-clock", .counts_ns = true},
	{.name = "task-clock", .counts_ns = true},
	{.name = "cycles"},
	{.name = "cpu-cycles"},
	{.name = "ref-cycles"},
};

/* As in "cycles:", "cycles:ppp:" and "cpu_core/cycles/P:". */
static const struct time_event *find_time_event(const char *word)
{
	const char *slash = word + strcspn(word, "/: \t");

	for (size_t i = 0; i < ARRAY_COUNT(time_events); i++) {
		const char *at = *slash == '/' && slash[1] != '/' ? slash + 1 : word;
		const char *plain = word;

		if ((scan_text(&at, time_events[i].name) && *at && strchr(":/,", *at)) ||
		    (scan_text(&plain, time_events[i].name) && *plain == '/'))
			return &time_events[i];
	}
	return NULL;
}

static const char *intern(struct sample_reader *reader, const char *start, const char *end)
{
	return importer_intern(reader->importer, start, min_u64(end - start, MAX_FRAME_TEXT_BYTES));
}

static void pack_frame(struct sample_reader *reader)
{
	size_t size_bytes = reader->kernel.count + reader->user.count;
	struct bytes *stack = reader->is_kernel_frame ? &reader->kernel : &reader->user;

	if (reader->frame.function && size_bytes < MAX_STACK_BYTES)
		stack_pack_frame(stack, &reader->frame);
	reader->frame.function = NULL;
}

/* A function's name can have brackets too, and a path " (deleted)". */
static const char *find_object(const char *text)
{
	const char *found = NULL;

	for (const char *at = text; (at = strchr(at, '(')); at++)
		if ((at == text || at[-1] == ' ') &&
		    (at[1] == '/' || at[1] == '[' || strcmp(at, "(inlined)") == 0))
			found = at;
	return found;
}

/* From "(/usr/bin/bash)" or "([kernel.kallsyms])". */
static const char *object_name(struct sample_reader *reader, const char *at)
{
	const char *slash = strrchr(at, '/');
	const char *name = slash ? slash + 1 : at + 1;

	if (reader->is_kernel_frame && (strstr(name, "[kernel.") || strstr(name, "vmlinux")))
		return "kernel";
	name += *name == '[';
	size_t length = strcspn(name, "])");
	const char *deleted = strstr(name, " (deleted");

	return strcmp(name, "unknown])") == 0
		       ? ""
		       : intern(reader, name, deleted ? deleted : name + length);
}

static const char *function_name(struct sample_reader *reader, const char *start, const char *end)
{
	const char *plus = memrchr(start, '+', end - start);

	if (plus && starts_with(plus, "+0x"))
		end = plus;
	while (end > start && isblank((unsigned char)end[-1]))
		end--;
	if (end > start && strncmp(start, "[unknown]", end - start) != 0)
		return intern(reader, start, end);
	char *name = mem_printf("[%s]", *reader->frame.object ? reader->frame.object : "unknown");
	const char *interned = intern(reader, name, strchr(name, 0));

	free(name);
	return interned;
}

/* "7b260 hash_search+0x70 (/usr/bin/bash)", of which only the address is always there. */
static bool read_frame(struct sample_reader *reader, const char *at)
{
	uint64_t address;

	if (!scan_hex(&at, &address) || (*at && !isblank((unsigned char)*at)))
		return false;
	scan_spaces(&at);
	const char *object = find_object(at);

	pack_frame(reader);
	/* Without frame pointers, a user stack goes on with any number for an address. */
	reader->is_kernel_frame = address >> 63 && !reader->user.count;
	reader->frame =
		(struct frame){.object = "", .file = "", .is_inlined = object && object[1] == 'i'};
	if (object && !reader->frame.is_inlined)
		reader->frame.object = object_name(reader, object);
	reader->frame.function = function_name(reader, at, object ? object : strchr(at, 0));
	return true;
}

/* With -F +srcline: "dl-lookup.c:71", or "libc.so.6[8bf7]" where there is none. */
static bool read_source_line(struct sample_reader *reader, const char *words)
{
	const char *colon = strrchr(words, ':');
	const char *at = colon ? colon + 1 : "";
	uint64_t line;

	if (!reader->frame.function)
		return false;
	if (!scan_number(&at, INT32_MAX, &line))
		return strchr(words, '[') && !strchr(words, ' ');
	if (*at && strcmp(at, " (inlined)") != 0)
		return false;
	reader->frame.file = line ? intern(reader, words, colon) : "";
	reader->frame.line = (uint32_t)line;
	reader->frame.is_inlined |= *at != 0;
	return true;
}

bool sample_begin(struct sample_reader *reader, const struct note *head, const char *text)
{
	uint64_t period = 0;

	scan_spaces(&text);
	scan_number(&text, UINT64_MAX, &period);
	scan_spaces(&text);
	const struct time_event *event = find_time_event(text);

	if (!event || (reader->event && reader->event != event->name))
		return false;
	reader->event = event->name;
	reader->is_open = true;
	reader->note = *head;
	reader->note.kind = POINT_SAMPLE;
	reader->note.a = event->counts_ns ? min_u64(period, UINT32_MAX) : 0;
	/* Without a stack, the line has the one frame. */
	text += strcspn(text, " \t");
	scan_spaces(&text);
	reader->has_stack = !read_frame(reader, text);
	return true;
}

bool sample_continue(struct sample_reader *reader, const char *line)
{
	const char *words = line;

	scan_spaces(&words);
	/* A damaged head can begin with a name such as "dd", but only a stack is indented. */
	if (!reader->is_open || words == line)
		return false;
	return (reader->has_stack && read_frame(reader, words)) || read_source_line(reader, words);
}

void sample_end(struct sample_reader *reader)
{
	struct note *note = &reader->note;

	if (!reader->is_open)
		return;
	pack_frame(reader);
	note->other_tid = reader->kernel.count;
	if (reader->user.count)
		bytes_add(&reader->kernel, reader->user.items, reader->user.count);
	note->b = reader->kernel.count;
	note->names[0] = note->b ? importer_intern(reader->importer,
						   (const char *)reader->kernel.items, note->b)
				 : "";
	importer_add(reader->importer, *note);
	reader->kernel.count = reader->user.count = 0;
	reader->is_open = false;
}

void sample_reader_free(struct sample_reader *reader)
{
	vec_free(&reader->kernel);
	vec_free(&reader->user);
}

static int compare_gaps(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* perf keeps to a frequency while a thread runs, so that is the usual time between its samples. */
static uint64_t usual_gap_ns(struct importer *importer)
{
	VEC(uint64_t) gaps = {0};
	struct map latest = {0}; /* each thread's sample */

	for (size_t i = 0; i < importer->note_count && gaps.count < MAX_GAPS; i++) {
		struct note *note = &importer->notes[i];

		if (note->kind != POINT_SAMPLE || note->tid == TID_IDLE)
			continue;
		const struct note *before = map_get(&latest, note->tid);

		if (before)
			vec_push(&gaps, note->time_ns - before->time_ns);
		map_put(&latest, note->tid, note);
	}
	vec_sort(&gaps, compare_gaps);
	uint64_t gap_ns = gaps.count ? gaps.items[gaps.count / 2] : DEFAULT_PERIOD_NS;

	vec_free(&gaps);
	map_free(&latest, NULL);
	return min_u64(max_u64(gap_ns, 1), UINT32_MAX);
}

void samples_survey(struct importer *importer)
{
	uint64_t period_ns = 0;

	for (size_t i = 0; i < importer->note_count; i++) {
		struct note *note = &importer->notes[i];

		if (note->kind != POINT_SAMPLE || note->a)
			continue;
		period_ns = period_ns ? period_ns : usual_gap_ns(importer);
		note->a = period_ns;
	}
	if (period_ns)
		strings_add(
			&importer->source.warnings,
			"the imported samples do not say how much time each stands for, so it is estimated as %s",
			format_duration(period_ns).text);
}

void sample_replay(struct importer *importer, const struct note *note)
{
	struct stack_record record = {
		.cause = STACK_SAMPLE, .period_ns = note->a, .kernel_bytes = note->other_tid};
	struct bytes payload = {0};

	bytes_add(&payload, &record, sizeof(record));
	bytes_add(&payload, note->names[0], note->b);
	import_emit(importer, (struct event){.kind = EVENT_STACK,
					     .cpu = note->cpu,
					     .a = note->tid,
					     .payload = payload.items,
					     .payload_bytes = payload.count});
	vec_free(&payload);
}
