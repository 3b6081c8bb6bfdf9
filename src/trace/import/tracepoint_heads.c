/*
 * Reads the head of a line, which says who, where and when:
 *
 *   bash  812/812  [001]  75.403371: sched:sched_switch: ...     perf script
 *   bash  812  75.403371: 250000 cpu-clock: ...                  the same, without CPUs
 *   bash-812  (  812) [001] d..2.  75.403371: sched_switch: ...  ftrace, trace-cmd report
 *   bash-812  1d..2.  75.403371: sched_switch: ...               trace-cmd report -l
 *   bash-812  1d..2.  403371us+: sched_switch: ...               ftrace's latency-format
 */
#include "base/affix.h"
#include "trace/import/scan.h"
#include "trace/import/tracepoints.h"

enum { MAX_HEAD_BYTES = 256, MIN_FLAGS = 4, MAX_FLAGS = 8 };
/* The kernel's TRACE_FLAG_HARDIRQ, TRACE_FLAG_SOFTIRQ and TRACE_FLAG_NMI. */
enum { RAW_INTERRUPT_FLAGS = 0x08 | 0x10 | 0x40 };

static const char *trim_end(const char *start, const char *end)
{
	while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
		end--;
	return end;
}

/* Takes an id off the end of the text. perf prints -1 for that of a thread that is all but gone. */
static bool take_last_id(const char *start, const char **end, uint32_t *id)
{
	const char *first = *end;
	uint64_t value;

	while (first > start && isdigit((unsigned char)first[-1]))
		first--;
	const char *at = first;

	if (!scan_number(&at, MAX_TID, &value) || at != *end)
		return false;
	bool is_gone =
		value == 1 && first - start >= 5 && starts_with(start, ":-1 ") && first[-1] == '-';

	*id = is_gone ? TID_OTHER : (uint32_t)value;
	*end = first - is_gone;
	return true;
}

/* ftrace's "(  812)" or "(-------)". Returns where the text before it ends. */
static const char *take_group(const char *start, const char *end, struct note *note)
{
	const char *open = end > start && end[-1] == ')' ? memrchr(start, '(', end - start) : NULL;
	uint64_t pid;

	if (!open)
		return end;
	const char *at = open + 1;

	scan_spaces(&at);
	if (scan_number(&at, MAX_TID, &pid))
		note->pid = (uint32_t)pid;
	return trim_end(start, open);
}

static bool parse_thread(struct importer *importer, const char *start, const char *end,
			 struct note *note)
{
	end = take_group(start, trim_end(start, end), note);
	if (!take_last_id(start, &end, &note->tid))
		return false;
	if (end > start && end[-1] == '/') {
		end--;
		if (!take_last_id(start, &end, &note->pid))
			return false;
	}
	if (end > start && !strchr("- \t", end[-1]))
		return false;
	end = trim_end(start, end - (end > start));
	if (note->pid == TID_OTHER)
		note->pid = 0;
	/* Both tools have a spelling for a name that they do not know. */
	if (end > start && *start != ':' && !starts_with(start, "<...>"))
		note->comm = importer_intern(importer, start, min_u64(end - start, COMM_BYTES - 1));
	return true;
}

/* A mark after the unit says roughly how long it is until the next line. */
static bool scan_microseconds(const char **at, uint64_t *time_ns)
{
	if (!scan_number(at, MAX_TIME_S * (NS_PER_S / NS_PER_US), time_ns) || !scan_text(at, "us"))
		return false;
	*time_ns *= NS_PER_US;
	*at += **at && strchr(" +!#*@$", **at);
	return true;
}

static bool scan_seconds(const char **at, uint64_t *time_ns)
{
	if (!scan_number(at, MAX_TIME_S, time_ns) || !scan_text(at, ".") ||
	    !isdigit((unsigned char)**at))
		return false;
	*time_ns *= NS_PER_S;
	for (uint64_t unit = NS_PER_S / 10; isdigit((unsigned char)**at); unit /= 10)
		*time_ns += (uint64_t)(*(*at)++ - '0') * unit;
	return true;
}

/* Returns what follows its colon, or NULL. */
static const char *take_time(const char *start, uint64_t *time_ns)
{
	const char *at = start;

	if (!scan_seconds(&at, time_ns)) {
		at = start;
		if (!scan_microseconds(&at, time_ns))
			return NULL;
	}
	return scan_text(&at, ":") ? at : NULL;
}

static const char *last_word(const char *start, const char *end)
{
	while (end > start && !isblank((unsigned char)end[-1]))
		end--;
	return end;
}

/* The columns vary, and real-time kernels have more, but only one can hold these letters. */
static bool parse_flags(const char *at, const char *end, struct note *note)
{
	uint64_t raw;

	note->flags = HAS_CONTEXT;
	if (scan_text(&at, "-0x")) {
		if (!scan_hex(&at, &raw) || at != end)
			return false;
		note->flags |= raw & RAW_INTERRUPT_FLAGS ? IN_INTERRUPT : 0;
		return true;
	}
	if (end - at < MIN_FLAGS || end - at > MAX_FLAGS ||
	    !(isalpha((unsigned char)*at) || *at == '.'))
		return false;
	note->flags |= at + strcspn(at, "hHszZ \t") < end ? IN_INTERRUPT : 0;
	return true;
}

static bool scan_cpu(const char **at, struct note *note)
{
	uint64_t cpu;

	if (!scan_number(at, MAX_CPUS - 1, &cpu))
		return false;
	note->cpu = (uint16_t)cpu;
	return true;
}

/* Each of the next three takes its columns off the end, and returns where they begin or NULL. */

static const char *take_cpu(const char *start, const char *end, struct note *note)
{
	const char *bracket = memrchr(start, '[', end - start);
	const char *at = bracket ? bracket + 1 : NULL;

	return at && scan_cpu(&at, note) && scan_text(&at, "]") && at == end ? bracket : NULL;
}

static const char *take_cpu_and_flags(const char *start, const char *end, struct note *note)
{
	const char *word = last_word(start, end);
	const char *at = word;

	if (scan_cpu(&at, note))
		return parse_flags(at, end, note) ? word : NULL;
	return parse_flags(word, end, note) ? take_cpu(start, trim_end(start, word), note) : NULL;
}

static const char *take_no_cpu(const char *start, const char *end, struct note *note)
{
	note->flags = LACKS_CPU;
	return end;
}

static bool parse_before_time(struct importer *importer, const char *start, const char *end,
			      struct note *note)
{
	static const char *(*const layouts[])(const char *, const char *, struct note *) = {
		take_cpu, take_cpu_and_flags, take_no_cpu};

	end = trim_end(start, end);
	for (size_t i = 0; i < ARRAY_COUNT(layouts); i++) {
		*note = (struct note){.time_ns = note->time_ns};
		const char *thread_end = layouts[i](start, end, note);

		if (thread_end && parse_thread(importer, start, thread_end, note))
			return true;
	}
	return false;
}

/* A thread's name can hold anything, so each word that looks like a time is tried. */
const char *tracepoint_parse_head(struct importer *importer, const char *line, struct note *note)
{
	for (const char *word = line; *word && word - line < MAX_HEAD_BYTES; scan_spaces(&word)) {
		const char *rest = take_time(word, &note->time_ns);

		if (rest && parse_before_time(importer, line, word, note)) {
			scan_spaces(&rest);
			/* trace-cmd report --ts-diff */
			return scan_text(&rest, "(+") ? rest + strcspn(rest, " \t") : rest;
		}
		word += strcspn(word, " \t");
	}
	return NULL;
}
