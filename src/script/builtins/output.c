/* The functions that print, run or end something. */
#include <ctype.h>

#include "base/units.h"
#include "script/codegen/generate.h"

enum { MAX_WIDTH = 65536, MOST_DEBUG_VALUES = 3 };

static int read_width(const char **next)
{
	char *end;
	uint64_t width = isdigit((unsigned char)**next) ? strtoull(*next, &end, 10) : 0;

	*next += strspn(*next, "0123456789");
	return (int)min_u64(width, MAX_WIDTH);
}

/* Reads what follows a "%". Returns false if that is no conversion. */
static bool read_conversion(struct script *script, struct position at, const char **next,
			    struct format_part *part)
{
	size_t flags = strspn(*next, "-+ #0");

	snprintf(part->flags, sizeof(part->flags), "%.*s", (int)flags, *next);
	*next += flags;
	part->width = read_width(next);
	part->precision = -1;
	if (**next == '.') {
		++*next;
		part->precision = read_width(next);
	}
	size_t letters = strspn(*next, "hlLzjt");

	part->integer_bytes = !letters ? 4 : **next != 'h' ? 8 : letters == 1 ? 2 : 1;
	*next += letters;
	part->conversion = **next;
	if (!**next || !strchr("diuxXocspreEfFgGaAn*", **next))
		return false;
	if (!strchr("diuxXocspr", **next) && !starts_with(*next, "gr"))
		fail(script, at, "the conversion '%%%.1s' is not supported", *next);
	++*next;
	if (part->conversion == 'g' ||
	    (part->conversion == 'r' && (**next == 'x' || **next == 'h')))
		part->variant = *(*next)++;
	return true;
}

static const struct script_format *parse_format(struct script *script, struct position at,
						const char *written)
{
	struct script_format *format = script_alloc(script, sizeof(*format));
	char *text = script_alloc(script, strlen(written) + 1);
	struct format_part part = {.text = text};

	for (const char *next = written; *next;) {
		if (*next != '%' || next[1] == '%') {
			next += *next == '%';
			*text++ = *next++;
			continue;
		}
		struct format_part converted = part;
		const char *end = next + 1;

		if (!read_conversion(script, at, &end, &converted)) {
			*text++ = *next++;
			continue;
		}
		next = end;
		list_push(script, &format->parts, converted);
		part = (struct format_part){.text = ++text};
	}
	list_push(script, &format->parts, part);
	return format;
}

static void check_conversion(struct checker *checker, char conversion, struct node *value)
{
	const struct type *type = check_value(checker, value);

	if (conversion == 'r' && type->kind != TYPE_BUFFER)
		fail_type(checker, value, "buf(), for %r,");
	if (conversion == 's' && type->kind == TYPE_POINTER && type->target->is_char)
		script_warn_at(checker->script, value->at,
			       "%%s prints a pointer as a number: str() reads the string at it");
	if (!strchr("rs", conversion) && !type_is_scalar(type))
		fail_type(checker, value,
			  script_printf(checker->script, "an integer for %%%c", conversion));
}

static const struct type *check_formatted(struct checker *checker, struct node *call)
{
	struct node **items = call->items.items;

	if (call->is.builtin->detail == ACTION_SYSTEM)
		check_unsafe(checker->script, call);
	check_text(checker, items[0]);
	const struct script_format *format = call->is.format =
		parse_format(checker->script, items[0]->at, items[0]->is.text);

	if (format->parts.count != call->items.count)
		fail(checker->script, call->at, "the format takes %zu values, but is given %zu",
		     format->parts.count - 1, call->items.count - 1);
	for (size_t i = 1; i < call->items.count; i++)
		check_conversion(checker, format->parts.items[i - 1].conversion, items[i]);
	return &type_void;
}

/* From the name to the closing bracket, if that is on the same line. */
static struct position whole_call(const struct node *call)
{
	struct position at = call->at;
	const char *text = at.file->text + at.offset;
	bool is_quoted = false;
	int depth = 0;

	for (uint32_t i = 0; text[i] && text[i] != '\n'; i++) {
		if (text[i] == '\\' && text[i + 1])
			i++;
		else if (text[i] == '"')
			is_quoted = !is_quoted;
		else if (!is_quoted && text[i] == '(')
			depth++;
		else if (!is_quoted && text[i] == ')' && !--depth)
			return (struct position){
				.file = at.file, .offset = at.offset, .length = i + 1};
	}
	return at;
}

static void emit_formatted(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_event(emitter,
		       (struct action){.kind = call->is.builtin->detail,
				       .at = whole_call(call),
				       .format = call->is.format},
		       call->items.items + 1, call->items.count - 1);
}

/* The kernel formats it, into tracefs's trace_pipe. */
static const struct type *check_debugf(struct checker *checker, struct node *call)
{
	check_formatted(checker, call);
	for (size_t i = 1; i < call->items.count; i++) {
		char conversion = call->is.format->parts.items[i - 1].conversion;

		if (!strchr("diuxXcsp", conversion))
			fail(checker->script, call->items.items[0]->at, "debugf() has no %%%c",
			     conversion);
		if (conversion == 's')
			check_string(checker, call->items.items[i]);
	}
	return &type_void;
}

static void emit_debugf(struct emitter *emitter, const struct node *call, struct place result)
{
	struct node *const *items = call->items.items;
	size_t size_bytes = strlen(items[0]->is.text) + 1;
	struct place places[MOST_DEBUG_VALUES];

	for (size_t i = 1; i < call->items.count; i++)
		places[i - 1] = generate_place(emitter, items[i]);
	for (size_t i = 1; i < call->items.count; i++) {
		if (type_is_scalar(items[i]->is.type))
			emit_load(emitter, 8, R2 + (int)i, places[i - 1]);
		else
			emit_pointer(emitter, R2 + (int)i, places[i - 1]);
	}
	emit_state_pointer(emitter, R1,
			   state_constant(emitter->script, items[0]->is.text, size_bytes));
	emit_op_number(emitter, BPF_MOV, R2, size_bytes);
	emit_helper(emitter, BPF_FUNC_trace_printk);
}

static const struct type *check_print(struct checker *checker, struct node *call)
{
	struct node **items = call->items.items;

	if (is_whole_map(items[0]) || call->items.count > 1)
		check_whole_map(checker, items[0]);
	else
		check_value(checker, items[0]);
	for (size_t i = 1; i < call->items.count; i++)
		check_scalar(checker, items[i]);
	return &type_void;
}

static void emit_print(struct emitter *emitter, const struct node *call, struct place result)
{
	if (is_whole_map(call->items.items[0]))
		generate_map_event(emitter, call, ACTION_PRINT_MAP);
	else
		generate_event(emitter, (struct action){.kind = ACTION_PRINT_VALUE},
			       call->items.items, 1);
}

static const struct type *check_time(struct checker *checker, struct node *call)
{
	if (call->items.count)
		check_text(checker, call->items.items[0]);
	return &type_void;
}

static void emit_time(struct emitter *emitter, const struct node *call, struct place result)
{
	const char *format = call->items.count ? call->items.items[0]->is.text : "%H:%M:%S\n";

	generate_event(emitter, (struct action){.kind = ACTION_TIME, .text = format}, NULL, 0);
}

static const struct type *check_join(struct checker *checker, struct node *call)
{
	check_address(checker, call->items.items[0]);
	if (call->items.count > 1)
		check_text(checker, call->items.items[1]);
	return &type_void;
}

static void emit_join(struct emitter *emitter, const struct node *call, struct place result)
{
	generate_join(emitter, call->items.items[0],
		      call->items.count > 1 ? call->items.items[1]->is.text : " ");
}

static const struct type *check_exit(struct checker *checker, struct node *call)
{
	if (call->items.count)
		check_scalar(checker, call->items.items[0]);
	return &type_void;
}

/* The status, if any, is in R0. The state says it, so that a full ring cannot lose it; the event
 * only wakes the reader. */
static void generate_exit(struct emitter *emitter, bool has_status)
{
	emit_state_pointer(emitter, R1, 0);
	if (has_status)
		emit_store(emitter, place_at(R1, STATE(exit_status)), R0);
	emit_store_number(emitter, place_at(R1, STATE(is_running)), false);
	emit_store_number(emitter, place_at(R1, STATE(has_exited)), true);
	generate_event(emitter, (struct action){.kind = ACTION_EXIT}, NULL, 0);
	emit_goto(emitter, emitter->scope.leave_label);
}

static void emit_exit_call(struct emitter *emitter, const struct node *call, struct place result)
{
	if (call->items.count)
		generate_scalar(emitter, call->items.items[0]);
	generate_exit(emitter, call->items.count);
}

static const struct type *check_assert(struct checker *checker, struct node *call)
{
	check_value(checker, call->items.items[0]);
	check_string(checker, call->items.items[1]);
	call->is.format = parse_format(checker->script, call->at, "assert failed: %s");
	return &type_void;
}

static void emit_assert(struct emitter *emitter, const struct node *call, struct place result)
{
	int holds = label_new(emitter);

	generate_branch(emitter, call->items.items[0], true, holds);
	generate_event(emitter,
		       (struct action){.kind = ACTION_ERRORF,
				       .at = whole_call(call),
				       .format = call->is.format},
		       call->items.items + 1, 1);
	emit_op_number(emitter, BPF_MOV, R0, EXIT_FAILURE);
	generate_exit(emitter, true);
	label_here(emitter, holds);
}

const struct builtin output_builtins[] = {
	{.name = "printf",
	 .least_arguments = 1,
	 .most_arguments = ANY_NUMBER,
	 .check = check_formatted,
	 .emit = emit_formatted,
	 .detail = ACTION_PRINTF},
	{.name = "system",
	 .least_arguments = 1,
	 .most_arguments = ANY_NUMBER,
	 .check = check_formatted,
	 .emit = emit_formatted,
	 .detail = ACTION_SYSTEM},
	{.name = "cat",
	 .least_arguments = 1,
	 .most_arguments = ANY_NUMBER,
	 .check = check_formatted,
	 .emit = emit_formatted,
	 .detail = ACTION_CAT},
	{.name = "print",
	 .least_arguments = 1,
	 .most_arguments = 3,
	 .check = check_print,
	 .emit = emit_print},
	{.name = "time",
	 .least_arguments = 0,
	 .most_arguments = 1,
	 .check = check_time,
	 .emit = emit_time},
	{.name = "join",
	 .least_arguments = 1,
	 .most_arguments = 2,
	 .check = check_join,
	 .emit = emit_join},
	{.name = "exit",
	 .least_arguments = 0,
	 .most_arguments = 1,
	 .check = check_exit,
	 .emit = emit_exit_call},
	{.name = "errorf",
	 .least_arguments = 1,
	 .most_arguments = ANY_NUMBER,
	 .check = check_formatted,
	 .emit = emit_formatted,
	 .detail = ACTION_ERRORF},
	{.name = "warnf",
	 .least_arguments = 1,
	 .most_arguments = ANY_NUMBER,
	 .check = check_formatted,
	 .emit = emit_formatted,
	 .detail = ACTION_WARNF},
	{.name = "debugf",
	 .least_arguments = 1,
	 .most_arguments = 1 + MOST_DEBUG_VALUES,
	 .check = check_debugf,
	 .emit = emit_debugf},
	{.name = "assert",
	 .least_arguments = 2,
	 .most_arguments = 2,
	 .check = check_assert,
	 .emit = emit_assert},
	{0},
};
