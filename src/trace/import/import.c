/* Opens a foreign file, keeps its notes, and gives them out as events. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/file.h"
#include "base/text.h"
#include "trace/import/importer.h"
#include "trace/syscalls.h"

enum { EVENTS_PER_READ = 4096, BAD_LINES_SHOWN = 10, QUOTED_BYTES = 200 };

void importer_add(struct importer *importer, struct note note)
{
	struct trace_info *info = &importer->source.info;

	note.order = importer->note_count++;
	importer->kinds_seen |= UINT64_C(1) << note.kind;
	importer->is_out_of_order |= note.time_ns < importer->last_ns;
	importer->last_ns = note.time_ns;
	info->cpu_count = max_u64(info->cpu_count, note.cpu + 1);
	fwrite_unlocked(&note, sizeof(note), 1, importer->spool);
}

int importer_refuse(struct importer *importer, uint64_t line, const char *problem, const char *text,
		    struct error *err)
{
	text += strspn(text, " ");
	if (!importer->settings.skips_bad_lines) {
		error_set(err, "%s, line %" PRIu64 ": %s: %.*s", importer->name, line, problem,
			  QUOTED_BYTES, text);
		return error_hint(err, "to import the rest: --skip-bad-lines");
	}
	if (importer->bad_lines++ < BAD_LINES_SHOWN)
		strings_add(&importer->source.warnings, "%s, line %" PRIu64 " was skipped: %s",
			    importer->name, line, problem);
	return 0;
}

static int read_byte(struct importer *importer)
{
	return importer->head_used < importer->head_bytes
		       ? (unsigned char)importer->head[importer->head_used++]
		       : gzgetc(importer->file);
}

int importer_next_byte(struct importer *importer)
{
	int byte = read_byte(importer);

	if (byte == '\n' && importer->follows_return)
		byte = read_byte(importer);
	importer->follows_return = byte == '\r';
	byte = byte == '\r' ? '\n' : byte;
	importer->line += byte == '\n';
	return byte;
}

const char *importer_intern(struct importer *importer, const char *text, size_t length)
{
	return dict_ensure(&importer->strings, text, length, 0)->key;
}

static int refuse_binary(const char *name, const char *head, struct error *err)
{
	static const struct {
		const char *magic;
		const char *what;
		const char *fix;
	} kinds[] = {
		{"PERFILE2", "perf's binary data",
		 "import its text: perf script --ns -F +pid -i FILE | hookline import -"},
		{"\x17\x08\x44tracing", "trace-cmd's binary data",
		 "import its text: trace-cmd report -t FILE | hookline import -"},
		{"\x89HLT", "already a hookline trace", "give it to any command with -i"},
		{"\xff\xfe", "in UTF-16", "convert it: iconv -f UTF-16 -t UTF-8"},
		{"\xfe\xff", "in UTF-16", "convert it: iconv -f UTF-16 -t UTF-8"},
	};

	for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
		if (starts_with(head, kinds[i].magic)) {
			error_set(err, "%s is %s", name, kinds[i].what);
			return error_hint(err, "%s", kinds[i].fix);
		}
	}
	return 0;
}

/* Takes a BOM, and leaves the file at its first line or brace. */
static int choose_dialect(struct importer *importer, struct error *err)
{
	char *head = importer->head;
	int byte;

	importer->head_bytes = gzread(importer->file, head, sizeof(importer->head) - 1);
	if (refuse_binary(importer->name, head, err) < 0)
		return -1;
	importer->head_used = byte_order_mark_bytes(head);
	while (isspace(byte = importer_next_byte(importer)))
		continue;
	if (byte != EOF && importer->head_used)
		head[--importer->head_used] = (char)byte;
	importer->dialect = byte == '{' ? &kutrace_dialect : &tracepoint_dialect;
	return 0;
}

static int open_files(struct importer *importer, const char *path, struct error *err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
			  : open(path, O_RDONLY | O_CLOEXEC);

	importer->name = mem_string(is_stdin ? "standard input" : path);
	importer->file = fd < 0 ? NULL : gzdopen(fd, "r");
	if (!importer->file)
		return error_system(err, errno, "cannot read %s", importer->name);
	fd = file_open_temporary(err);
	if (fd < 0)
		return -1;
	importer->spool = fdopen(fd, "w");
	return importer->spool ? 0 : error_system(err, errno, "cannot open a temporary file");
}

/* A file that could not be read ends early, which explains whatever else seemed wrong. */
static int check_input(struct importer *importer, int status, struct error *err)
{
	int code;
	const char *message = gzerror(importer->file, &code);
	const char *cause = strstr(message, ": ");

	if (code == Z_OK)
		return status;
	return error_set(err, "cannot read %s: %s", importer->name, cause ? cause + 2 : message);
}

static int compare_notes(const void *left, const void *right)
{
	const struct note *first = left;
	const struct note *second = right;

	return first->time_ns != second->time_ns ? ORDER(first->time_ns, second->time_ns)
						 : ORDER(first->order, second->order);
}

static int map_notes(struct importer *importer, struct error *err)
{
	size_t count = importer->note_count;

	if (!count) {
		error_set(err, "%s has no scheduler or syscall events, and no samples of CPU time",
			  importer->name);
		return error_hint(
			err,
			"import reads KUtrace's JSON, systrace pages, and the text of perf script and ftrace");
	}
	if (fflush(importer->spool) != 0 || ferror(importer->spool))
		return error_system(err, errno, "cannot write a temporary file under TMPDIR");
	struct note *notes = mmap(NULL, count * sizeof(*notes), PROT_READ | PROT_WRITE, MAP_SHARED,
				  fileno(importer->spool), 0);

	if (notes == MAP_FAILED)
		return error_system(err, errno, "cannot map a temporary file");
	importer->notes = notes;
	if (importer->is_out_of_order)
		qsort(notes, count, sizeof(*notes), compare_notes);
	/* The window begins just before the first event, which must leave room for that. */
	if (!notes->time_ns)
		for (size_t i = 0; i < count; i++)
			notes[i].time_ns++;
	return 0;
}

static void prepare_replay(struct importer *importer)
{
	struct trace_info *info = &importer->source.info;

	if (importer->bad_lines > BAD_LINES_SHOWN)
		strings_add(&importer->source.warnings, "%s more lines were skipped",
			    format_count(importer->bad_lines - BAD_LINES_SHOWN).text);
	syscall_roles(info->architecture, importer->roles);
	importer->now_ns = info->start_ns = importer->notes->time_ns - 1;
	importer->stages = mem_array(info->cpu_count, sizeof(struct stage));
	importer->dialect->survey(importer);
	memset(importer->stages, 0, info->cpu_count * sizeof(struct stage));
}

static void emit_facts(struct importer *importer)
{
	for (size_t fact = 0; fact < ARRAY_COUNT(importer->facts); fact++)
		if (importer->facts[fact])
			batch_add_name(&importer->events, importer->now_ns,
				       NAME_KEY(NAME_FACT, fact), importer->facts[fact]);
}

static ssize_t read_events(struct source *source, const struct event **events, struct error *err)
{
	struct importer *importer = (struct importer *)source;

	batch_clear(&importer->events);
	if (!importer->replayed)
		emit_facts(importer);
	while (importer->replayed < importer->note_count &&
	       importer->events.events.count < EVENTS_PER_READ) {
		const struct note *note = &importer->notes[importer->replayed++];

		importer->now_ns = note->time_ns;
		importer->dialect->replay(importer, note);
		if (importer->replayed == importer->note_count)
			import_emit(importer, (struct event){.kind = EVENT_TICK});
	}
	*events = importer->events.events.items;
	return (ssize_t)importer->events.events.count;
}

static void close_importer(struct source *source)
{
	struct importer *importer = (struct importer *)source;

	if (importer->notes)
		munmap(importer->notes, importer->note_count * sizeof(struct note));
	if (importer->spool)
		fclose(importer->spool);
	if (importer->file)
		gzclose(importer->file);
	batch_free(&importer->events);
	map_free(&importer->threads, free);
	map_free(&importer->named_irqs, NULL);
	dict_free(&importer->strings, NULL);
	dict_free(&importer->calls, NULL);
	strings_free(&source->warnings);
	free(importer->stages);
	free(importer->name);
	free(importer);
}

struct source *import_open(const char *path, const struct import_settings *settings,
			   struct error *err)
{
	struct importer *importer = mem_alloc(sizeof(*importer));

	importer->source = (struct source){.read = read_events, .close = close_importer};
	importer->source.info.architecture =
		settings->architecture ? settings->architecture : ARCH_NATIVE;
	importer->settings = *settings;
	importer->line = 1;
	if (open_files(importer, path, err) < 0 || choose_dialect(importer, err) < 0 ||
	    check_input(importer, importer->dialect->read(importer, err), err) < 0 ||
	    map_notes(importer, err) < 0) {
		close_importer(&importer->source);
		return NULL;
	}
	prepare_replay(importer);
	return &importer->source;
}
