/* Reading and comparing strings and buffers. */
#include "base/units.h"
#include "script/codegen/generate.h"

#define EACH_BYTE UINT64_C(0x0101010101010101)

enum { GIVES_NUMBER, GIVES_TRUTH };

/* The text of $1 or $1 + 2, or NULL if the node is something else. */
static const char *parameter_text(struct checker *checker, const struct node *node)
{
	const struct script_options *options = &checker->script->options;
	bool is_sum = node->kind == NODE_BINARY && is_same(node->operation->text, "+");
	const struct node *parameter = is_sum ? node->left : node;

	if (parameter->kind != NODE_PARAMETER)
		return NULL;
	const char *text = parameter->number - 1 < options->parameter_count
				   ? options->parameters[parameter->number - 1]
				   : "";

	return is_sum ? text + min_u64(check_constant(checker, node->right), strlen(text)) : text;
}

static const struct type *check_str(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	struct node *source = call->items.items[0];
	struct node *length = call->items.count > 1 ? call->items.items[1] : NULL;
	const char *text = parameter_text(checker, source);

	if (!text) {
		check_address(checker, source);
		text = source->is.text;
	}
	if (length)
		check_scalar(checker, length);
	if (length && length->is.is_constant && length->is.type->is_signed &&
	    (int64_t)length->is.value < 0)
		fail(script, length->at, "a string's length cannot be negative");
	if (text && !length)
		return annotate_text(script, call, text);
	if (!length || !length->is.is_constant)
		return type_string(
			script, string_room(&script->config, script->config.stored_string_length));
	/* The length counts the NUL. */
	uint64_t most = max_u64(length->is.value, 1) - 1;
	size_t limit = script->config.printed_string_length;

	if (text)
		return annotate_text(
			script, call,
			script_printf(script, "%.*s", (int)min_u64(most, INT32_MAX), text));
	return type_string(script, most <= limit ? most + 1 : string_room(&script->config, limit));
}

static const struct node *length_of(const struct node *call)
{
	return call->items.count > 1 ? call->items.items[1] : NULL;
}

/* Leaves the address in R3, and in R2 the length, from least to most. */
static void generate_source(struct emitter *emitter, const struct node *call, size_t least,
			    size_t most)
{
	const struct node *length = length_of(call);
	int enough = label_new(emitter);

	generate_scalar(emitter, call->items.items[0]);
	if (!length || length->is.is_constant) {
		emit_op(emitter, BPF_MOV, R3, R0);
		emit_op_number(emitter, BPF_MOV, R2,
			       length ? max_u64(min_u64(length->is.value, most), least) : most);
		return;
	}
	struct place address = frame_save(emitter);

	generate_scalar(emitter, length);
	emit_op(emitter, BPF_MOV, R2, R0);
	emit_clamp(emitter, R2, (int32_t)most);
	emit_load(emitter, 8, R3, address);
	if (!least)
		return;
	emit_jump_number(emitter, BPF_JGE, R2, (int32_t)least, enough);
	emit_op_number(emitter, BPF_MOV, R2, least);
	label_here(emitter, enough);
}

void generate_string_source(struct emitter *emitter, const struct node *call, size_t length)
{
	generate_source(emitter, call, 1, length + 2);
}

void generate_cut_mark(struct emitter *emitter, struct place string, size_t length)
{
	const char *mark = emitter->script->config.cut_mark;
	int whole = label_new(emitter);

	emit_jump_number(emitter, BPF_JNE, R0, (int32_t)length + 2, whole);
	for (size_t i = 0; i <= strlen(mark); i++)
		emit_raw(emitter, BPF_ST | BPF_MEM | BPF_B, string.base, 0,
			 string.offset + (int)(length + i), mark[i]);
	emit_op_number(emitter, BPF_MOV, R0, length + strlen(mark) + 1);
	label_here(emitter, whole);
}

static void emit_str(struct emitter *emitter, const struct node *call, struct place result)
{
	const struct config *config = &emitter->script->config;
	const struct node *length = length_of(call);
	bool is_fixed = length && length->is.is_constant;
	size_t limit = is_fixed ? config->printed_string_length : config->stored_string_length;
	/* It is smaller if it has a length of its own, or is only compared with a short string. */
	bool may_be_cut = call->is.type->size_bytes == string_room(config, limit);

	emit_zero(emitter, result, type_slot_bytes(call->is.type));
	generate_source(emitter, call, 1, may_be_cut ? limit + 2 : call->is.type->size_bytes);
	emit_pointer(emitter, R1, result);
	emit_read_registers(emitter, true);
	if (may_be_cut)
		generate_cut_mark(emitter, result, limit);
}

static const struct type *check_buf(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	struct node *source = call->items.items[0];
	uint64_t size_bytes = string_room(&script->config, script->config.stored_string_length);

	check_address(checker, source);
	if (call->items.count > 1) {
		struct node *length = call->items.items[1];

		check_scalar(checker, length);
		if (length->is.is_constant)
			size_bytes =
				min_u64(length->is.value, script->config.printed_string_length);
	} else if (source->is.array && source->is.array->size_bytes) {
		size_bytes =
			min_u64(source->is.array->size_bytes, script->config.printed_string_length);
	} else {
		fail(script, call->at, "buf() needs a length, unless it is given an array");
	}
	return type_new(script, (struct type){.kind = TYPE_BUFFER,
					      .name = "a buffer",
					      .size_bytes = 8 + size_bytes});
}

static void emit_buf(struct emitter *emitter, const struct node *call, struct place result)
{
	size_t room = call->is.type->size_bytes - 8;
	int whole = label_new(emitter);

	emit_zero(emitter, result, type_slot_bytes(call->is.type));
	if (!room)
		return;
	generate_source(emitter, call, 0, room + (length_of(call) != NULL));
	emit_store(emitter, result, R2);
	emit_jump_number(emitter, BPF_JLE, R2, (int32_t)room, whole);
	emit_store_number(emitter, result, BUFFER_IS_CUT | room);
	emit_op_number(emitter, BPF_MOV, R2, room);
	label_here(emitter, whole);
	emit_pointer(emitter, R1, place_plus(result, 8));
	emit_read_registers(emitter, false);
}

static const struct type *check_two_strings(struct checker *checker, struct node *call)
{
	check_string(checker, call->items.items[0]);
	check_string(checker, call->items.items[1]);
	if (call->items.count > 2)
		check_constant(checker, call->items.items[2]);
	return call->is.builtin->detail == GIVES_TRUTH ? &type_bool : TYPE_INT64;
}

static void emit_strncmp(struct emitter *emitter, const struct node *call, struct place result)
{
	struct node *const *items = call->items.items;
	struct place left = generate_place(emitter, items[0]);
	struct place right = generate_place(emitter, items[1]);
	size_t shared =
		min_u64(type_slot_bytes(items[0]->is.type), type_slot_bytes(items[1]->is.type));

	generate_difference(emitter, left, right, min_u64(items[2]->is.value, shared));
	emit_clamp(emitter, R0, 1);
}

/* Writes, for each byte of the string, all ones if it is not NUL. */
static void make_mask(struct emitter *emitter, struct place mask, struct place string,
		      size_t size_bytes)
{
	for (size_t offset = 0; offset < size_bytes; offset += 8) {
		emit_load(emitter, 8, R1, place_plus(string, offset));
		emit_op(emitter, BPF_MOV, R2, R1);
		emit_op_number(emitter, BPF_AND, R2, 0x7f * EACH_BYTE);
		emit_op_number(emitter, BPF_ADD, R2, 0x7f * EACH_BYTE);
		emit_op(emitter, BPF_OR, R2, R1);
		emit_op_number(emitter, BPF_RSH, R2, 7);
		emit_op_number(emitter, BPF_AND, R2, EACH_BYTE);
		emit_op_number(emitter, BPF_MUL, R2, 0xff);
		emit_store(emitter, place_plus(mask, offset), R2);
	}
}

/* Tries each position a word at a time, which only the scratch buffer allows unaligned. */
static void emit_search(struct emitter *emitter, const struct node *call, struct place result)
{
	struct node *const *items = call->items.items;
	size_t text_bytes = type_slot_bytes(items[0]->is.type);
	size_t part_bytes = min_u64(type_slot_bytes(items[1]->is.type), text_bytes);
	struct place text = frame_take_scratch(emitter, text_bytes + part_bytes);
	struct place mask = frame_take_scratch(emitter, part_bytes);
	struct place part = generate_place(emitter, items[1]);
	int again = label_new(emitter);
	int done = label_new(emitter);

	generate_into(emitter, items[0], text, items[0]->is.type);
	emit_zero(emitter, place_plus(text, text_bytes), part_bytes);
	make_mask(emitter, mask, part, part_bytes);
	emit_op_number(emitter, BPF_MOV, R4, 0);
	label_here(emitter, again);
	emit_op(emitter, BPF_MOV, R3, R_SCRATCH);
	emit_op(emitter, BPF_ADD, R3, R4);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	for (size_t offset = 0; offset < part_bytes; offset += 8) {
		emit_load(emitter, 8, R1, place_at(R3, text.offset + offset));
		emit_load(emitter, 8, R2, place_plus(part, offset));
		emit_op(emitter, BPF_XOR, R1, R2);
		emit_load(emitter, 8, R2, place_plus(mask, offset));
		emit_op(emitter, BPF_AND, R1, R2);
		emit_op(emitter, BPF_OR, R0, R1);
	}
	emit_load(emitter, 1, R1, place_at(R3, text.offset));
	emit_op_number(emitter, BPF_ADD, R4, 1);
	emit_jump_number(emitter, BPF_JEQ, R0, 0, done);
	emit_jump_number(emitter, BPF_JEQ, R1, 0, done);
	emit_jump_number(emitter, BPF_JLT, R4, (int32_t)text_bytes, again);
	label_here(emitter, done);
	emit_clamp(emitter, R0, 1);
	emit_op_number(emitter, BPF_XOR, R0, 1);
	if (call->is.builtin->detail == GIVES_TRUTH)
		return;
	emit_op(emitter, BPF_MUL, R0, R4);
	emit_op_number(emitter, BPF_SUB, R0, 1);
}

static const struct type *check_strlen(struct checker *checker, struct node *call)
{
	struct node *source = call->items.items[0];

	check_address(checker, source);
	if (source->is.text)
		return annotate_number(call, TYPE_UINT64, strlen(source->is.text));
	if (source->is.type->kind != TYPE_POINTER || source->is.type->target->size_bytes != 1)
		fail_type(checker, source, "a string, or a pointer to char,");
	return TYPE_UINT64;
}

/* R0 becomes the length of the string that was just read, or 0 if that failed. */
static void take_length(struct emitter *emitter)
{
	int read = label_new(emitter);

	emit_jump_number(emitter, BPF_JSGT, R0, 0, read);
	emit_op_number(emitter, BPF_MOV, R0, 1);
	label_here(emitter, read);
	emit_op_number(emitter, BPF_SUB, R0, 1);
}

static void emit_strlen(struct emitter *emitter, const struct node *call, struct place result)
{
	const struct node *source = call->items.items[0];
	size_t size_bytes = 1 + (source->is.array && source->is.array->size_bytes
					 ? source->is.array->size_bytes
					 : emitter->script->config.printed_string_length);
	struct place copy = frame_take(emitter, size_bytes);

	generate_scalar(emitter, source);
	emit_read(emitter, copy, size_bytes, true);
	take_length(emitter);
}

static const struct type *check_concat(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	struct node **items = call->items.items;
	size_t first_bytes = check_string(checker, items[0])->size_bytes;
	size_t second_bytes = check_string(checker, items[1])->size_bytes;

	if (items[0]->is.text && items[1]->is.text)
		return annotate_text(
			script, call,
			script_printf(script, "%s%s", items[0]->is.text, items[1]->is.text));
	/* The limit lets "$s = str_concat($s, ...)" settle on a size. */
	return type_string(script, min_u64(first_bytes + second_bytes + 1,
					   script->config.printed_string_length + 1));
}

static void copy_string(struct emitter *emitter, struct place from, size_t size_bytes)
{
	emit_op_number(emitter, BPF_MOV, R2, size_bytes);
	emit_pointer(emitter, R3, from);
	emit_helper(emitter, BPF_FUNC_probe_read_kernel_str);
}

static void emit_concat(struct emitter *emitter, const struct node *call, struct place result)
{
	struct node *const *items = call->items.items;
	size_t first_bytes = type_slot_bytes(items[0]->is.type);
	size_t second_bytes = type_slot_bytes(items[1]->is.type);
	size_t size_bytes = call->is.type->size_bytes;
	struct place text = frame_take_scratch(emitter, first_bytes + second_bytes);
	struct place first = generate_place(emitter, items[0]);
	struct place second = generate_place(emitter, items[1]);

	emit_pointer(emitter, R1, text);
	copy_string(emitter, first, first_bytes);
	take_length(emitter);
	emit_clamp(emitter, R0, (int32_t)first_bytes);
	emit_pointer(emitter, R1, text);
	emit_op(emitter, BPF_ADD, R1, R0);
	copy_string(emitter, second, second_bytes);
	emit_zero(emitter, result, type_slot_bytes(call->is.type));
	emit_pointer(emitter, R1, result);
	copy_string(emitter, text, size_bytes);
}

const struct builtin string_builtins[] = {
	{.name = "str",
	 .least_arguments = 1,
	 .most_arguments = 2,
	 .check = check_str,
	 .emit = emit_str},
	{.name = "buf",
	 .least_arguments = 1,
	 .most_arguments = 2,
	 .check = check_buf,
	 .emit = emit_buf},
	{.name = "strncmp",
	 .least_arguments = 3,
	 .most_arguments = 3,
	 .check = check_two_strings,
	 .emit = emit_strncmp},
	{.name = "strcontains",
	 .least_arguments = 2,
	 .most_arguments = 2,
	 .check = check_two_strings,
	 .emit = emit_search,
	 .detail = GIVES_TRUTH},
	{.name = "strstr",
	 .least_arguments = 2,
	 .most_arguments = 2,
	 .check = check_two_strings,
	 .emit = emit_search},
	{.name = "strlen",
	 .least_arguments = 1,
	 .most_arguments = 1,
	 .check = check_strlen,
	 .emit = emit_strlen},
	{.name = "str_concat",
	 .least_arguments = 2,
	 .most_arguments = 2,
	 .check = check_concat,
	 .emit = emit_concat},
	{0},
};
