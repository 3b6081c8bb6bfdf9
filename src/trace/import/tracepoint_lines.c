/*
 * Cuts the text of perf script and ftrace into lines, and reads their heads:
 *
 *   bash  812/812  [001]  75.403371: sched:sched_switch: ...
 *   bash-812  (  812) [001] d..2.  75.403371: sched_switch: ...
 */
#include <inttypes.h>

#include "trace/import/scan.h"
#include "trace/import/tracepoints.h"

enum { MAX_NAME_BYTES = 100, IGNORED_NAMES_SHOWN = 5 };

struct lines {
	struct importer *importer;
	struct bytes text;
	struct strings ignored_names;
	uint64_t ignored;
	/* What a line without a time has said of a CPU, until its next event: struct note. */
	struct map pending;
};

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
	bool is_gone = value == 1 && first - start >= 5 && strncmp(start, ":-1 ", 4) == 0 &&
		       first[-1] == '-';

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
	if (end > start && *start != ':' && strncmp(start, "<...>", 5) != 0)
		note->comm = importer_intern(importer, start, min_u64(end - start, COMM_BYTES - 1));
	return true;
}

static bool scan_time(const char **at, uint64_t *time_ns)
{
	const char *next = *at;
	uint64_t seconds;

	if (!scan_number(&next, MAX_TIME_S, &seconds) || !scan_text(&next, ".") ||
	    !isdigit((unsigned char)*next))
		return false;
	*time_ns = seconds * NS_PER_S;
	for (uint64_t unit = NS_PER_S / 10; isdigit((unsigned char)*next); unit /= 10)
		*time_ns += (uint64_t)(*next++ - '0') * unit;
	if (!scan_text(&next, ":"))
		return false;
	*at = next;
	return true;
}

/* From the CPU's bracket to the time's colon. */
static bool scan_moment(const char **at, struct note *note)
{
	uint64_t cpu;

	if (!scan_text(at, "[") || !scan_number(at, MAX_CPUS - 1, &cpu) || !scan_text(at, "]"))
		return false;
	note->cpu = (uint16_t)cpu;
	scan_spaces(at);
	if (scan_time(at, &note->time_ns))
		return true;
	size_t length = strcspn(*at, " \t");

	if (length < 4 || length > 5)
		return false;
	note->flags = HAS_CONTEXT | ((*at)[2] != '.' ? IN_INTERRUPT : 0);
	*at += length;
	scan_spaces(at);
	return scan_time(at, &note->time_ns);
}

/* Returns what follows the head, or NULL. A thread's name may have a bracket too. */
static const char *parse_head(struct importer *importer, const char *line, struct note *note)
{
	for (const char *bracket = line; (bracket = strchr(bracket, '[')); bracket++) {
		const char *at = bracket;

		*note = (struct note){0};
		if (scan_moment(&at, note) && parse_thread(importer, line, bracket, note))
			return at;
	}
	return NULL;
}

/* Without perf's period before it, or its subsystem. Returns the fields. */
static const char *take_event_name(const char *at, char name[MAX_NAME_BYTES + 1])
{
	scan_spaces(&at);
	at += strspn(at, "0123456789");
	scan_spaces(&at);
	size_t length = strcspn(at, " \t(");
	const char *fields = at + length;

	length -= length && at[length - 1] == ':';
	const char *colon = memchr(at, ':', length);

	if (colon) {
		length -= colon + 1 - at;
		at = colon + 1;
	}
	snprintf(name, MAX_NAME_BYTES + 1, "%.*s", (int)length, at);
	scan_spaces(&fields);
	return fields;
}

static void ignore(struct lines *lines, const char *name)
{
	/* It adds nothing to the switches, and perf sched record always takes it. */
	if (strcmp(name, "sched_stat_runtime") == 0 || *name == '<')
		return;
	lines->ignored++;
	if (lines->ignored_names.count < IGNORED_NAMES_SHOWN &&
	    !strings_contain(&lines->ignored_names, name))
		strings_add(&lines->ignored_names, "%s", name);
}

static void add_note(struct lines *lines, const struct note *note)
{
	struct note *pending = map_remove(&lines->pending, note->cpu);

	if (pending) {
		pending->time_ns = note->time_ns;
		importer_add(lines->importer, *pending);
		free(pending);
	}
	importer_add(lines->importer, *note);
}

static void hold(struct lines *lines, uint64_t cpu, enum tracepoint kind, uint64_t count)
{
	struct note *note = map_ensure(&lines->pending, cpu, sizeof(*note));

	*note = (struct note){
		.a = note->a + count, .tid = TID_OTHER, .cpu = (uint16_t)cpu, .kind = kind};
}

/* "CPU:1 [LOST 12 EVENTS]", "CPU:1 [LOST EVENTS]" or trace-cmd's "CPU:1 [12 EVENTS DROPPED]". */
static bool read_loss(struct lines *lines, const char *at)
{
	uint64_t cpu;
	uint64_t count;

	if (!scan_text(&at, "CPU:") || !scan_number(&at, MAX_CPUS - 1, &cpu) ||
	    !scan_text(&at, " [") || !strstr(at, "EVENTS"))
		return false;
	scan_text(&at, "LOST ");
	hold(lines, cpu, POINT_LOST, scan_number(&at, UINT32_MAX, &count) ? count : 1);
	return true;
}

static void read_comment(struct lines *lines, const char *at)
{
	static const char *const keys[] = {[FACT_HOST] = "# hostname : ",
					   [FACT_KERNEL] = "# os release : ",
					   [FACT_CPU_MODEL] = "# cpudesc : ",
					   [FACT_TARGET] = "# cmdline : "};
	struct importer *importer = lines->importer;
	uint64_t cpu;

	for (size_t fact = 0; fact < ARRAY_COUNT(keys); fact++)
		if (scan_text(&at, keys[fact]))
			importer->facts[fact] = importer_intern(importer, at, strlen(at));
	if (scan_text(&at, "##### CPU ") && scan_number(&at, MAX_CPUS - 1, &cpu))
		hold(lines, cpu, POINT_STARTED, 0);
	if (!importer->settings.architecture && !importer->note_count &&
	    scan_text(&at, "# arch : "))
		importer->source.info.architecture =
			scan_text(&at, "aarch64") ? ARCH_ARM64 : ARCH_X86_64;
}

/* Stacks, and what trace-cmd and atrace put first. */
static bool is_decoration(const char *line, const char *words)
{
	uint64_t number;

	if (*line == '\t' && scan_hex(&words, &number) && (!*words || *words == ' '))
		return true;
	return scan_text(&words, "=> ") || scan_text(&words, "cpus=") ||
	       scan_text(&words, "version = ") || scan_text(&words, "TRACE:") ||
	       (scan_text(&words, "CPU ") && strstr(words, " is empty"));
}

/* Returns what is wrong with it, or NULL. */
static const char *read_line(struct lines *lines, const char *line)
{
	const char *words = line + strspn(line, " \t");
	char name[MAX_NAME_BYTES + 1];
	struct note note;

	/* A name that begins with # is indented, as every name is. */
	const char *rest = *line == '#' ? NULL : parse_head(lines->importer, words, &note);

	if (!rest && *words == '#')
		read_comment(lines, words);
	else if (!rest && *words && !read_loss(lines, words) && !is_decoration(line, words))
		return "it does not begin with a thread, a [CPU] and a time in seconds";
	if (!rest)
		return NULL;
	const char *fields = take_event_name(rest, name);
	int status = *name ? tracepoint_parse(lines->importer, name, fields, &note) : -1;

	if (status > 0)
		add_note(lines, &note);
	else if (status == 0)
		ignore(lines, name);
	return status < 0 ? "the event's fields are cut short or not as the kernel prints them"
			  : NULL;
}

/* Returns false at the end. Of a line that is too long, it takes one byte more than the limit. */
static bool next_line(struct lines *lines)
{
	struct bytes *text = &lines->text;
	int byte = 0;

	text->count = 0;
	while (text->count <= MAX_LINE_BYTES &&
	       (byte = importer_next_byte(lines->importer)) != EOF && byte != '\n')
		vec_push(text, byte ? (uint8_t)byte : '?');
	bool has_line = byte != EOF || text->count;

	while (text->count && text->count <= MAX_LINE_BYTES && isspace(*vec_last(text)))
		text->count--;
	vec_push(text, 0);
	return has_line;
}

int tracepoints_read(struct importer *importer, struct error *err)
{
	struct lines lines = {importer};
	int status = 0;

	for (uint64_t number = importer->line; status == 0 && next_line(&lines); number++) {
		const char *line = (const char *)lines.text.items;
		const char *problem;

		if (lines.text.count > MAX_LINE_BYTES + 1)
			status =
				error_set(err, "%s, line %" PRIu64 ": it is longer than %s",
					  importer->name, number, format_size(MAX_LINE_BYTES).text);
		else if ((problem = read_line(&lines, line)))
			status = importer_refuse(importer, number, problem, line, err);
	}
	char *names = strings_join(&lines.ignored_names, ", ");

	if (lines.ignored)
		strings_add(&importer->source.warnings,
			    "the import left out %s events of other kinds, such as %s",
			    format_count(lines.ignored).text, names);
	free(names);
	strings_free(&lines.ignored_names);
	map_free(&lines.pending, free);
	vec_free(&lines.text);
	return status;
}
