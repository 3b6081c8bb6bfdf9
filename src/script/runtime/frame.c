#include "script/runtime/frame.h"

#include "base/text.h"
#include "symbols/binary.h"

#define INDENT "        "

static const struct stack *find_source(struct stack_book *book, pid_t pid, uint64_t address)
{
	struct bytes packed = {0};

	symbolizer_pack_named(book->namer.symbolizer, pid, address, &packed);
	const struct stack *source = stack_pool_unpack(&book->pool, packed.items, packed.count);

	vec_free(&packed);
	return source->depth ? source : NULL;
}

void frame_name_user(struct runtime *runtime, pid_t pid, struct named_frame *frame,
		     bool is_return_address)
{
	const struct script *script = runtime->script;
	struct symbolizer *symbolizer = runtime->stacks.namer.symbolizer;
	/* A call can be the last instruction of its function. */
	uint64_t address = frame->address - is_return_address;
	uint64_t bias;
	char *name = symbolizer_name(symbolizer, pid, address, &frame->offset);
	const struct binary *binary = symbolizer_binary(symbolizer, pid, address, &bias);

	frame->offset += is_return_address;
	frame->function = name ? text_escape(name) : NULL;
	frame->object =
		text_escape(binary ? binary->path : symbolizer_file(symbolizer, pid, address));
	if (binary && elf_file_offset_of(binary->file, address - bias, &frame->file_offset)) {
		frame->build_id = binary->file->build_id;
		frame->file_offset += is_return_address;
	}
	if (binary && name && script->uses_user_stacks && script->config.shows_debug_info)
		frame->source = find_source(&runtime->stacks, pid, address);
	free(name);
}

void frame_release(void *frame)
{
	free(((struct named_frame *)frame)->function);
	free(((struct named_frame *)frame)->object);
}

static void append_name(struct bytes *out, const char *before, const char *text)
{
	char *escaped = text_escape(text);

	bytes_printf(out, "%s%s", before, escaped);
	free(escaped);
}

void frame_append_function(struct bytes *out, const struct named_frame *frame, bool has_offset)
{
	if (!frame->function)
		bytes_printf(out, "0x%lx", frame->address);
	else if (has_offset)
		bytes_printf(out, "%s+%lu", frame->function, frame->offset);
	else
		bytes_printf(out, "%s", frame->function);
}

static void append_line(struct bytes *out, const struct frame *source)
{
	if (!*source->file)
		return;
	append_name(out, "@", source->file);
	bytes_printf(out, ":%u", source->line);
}

static size_t inlined_count(const struct named_frame *frame)
{
	return frame->source ? frame->source->depth - 1 : 0;
}

static void append_plain(struct bytes *out, const struct named_frame *frame)
{
	for (size_t i = 0; i < inlined_count(frame); i++) {
		append_name(out, INDENT "[inlined] ", frame->source->frames[i].function);
		append_line(out, &frame->source->frames[i]);
		bytes_printf(out, "\n");
	}
	bytes_printf(out, INDENT);
	frame_append_function(out, frame, true);
	if (frame->source)
		append_line(out, &frame->source->frames[inlined_count(frame)]);
}

static void append_as_perf(struct bytes *out, const struct named_frame *frame)
{
	for (size_t i = 0; i < inlined_count(frame); i++) {
		bytes_printf(out, "\t%lx", frame->address);
		append_name(out, " ", frame->source->frames[i].function);
		bytes_printf(out, " (inlined)\n");
	}
	bytes_printf(out, "\t%lx ", frame->address);
	frame_append_function(out, frame, true);
	if (frame->object)
		bytes_printf(out, " (%s)", frame->object);
}

static void append_by_build_id(struct bytes *out, const struct named_frame *frame)
{
	for (size_t i = 0; i < sizeof(frame->build_id.bytes); i++)
		bytes_printf(out, "%02x",
			     i < frame->build_id.size_bytes ? frame->build_id.bytes[i] : 0);
	bytes_printf(out, " 0x%02lx", frame->file_offset);
}

void frame_append(struct bytes *out, const struct named_frame *frame, enum stack_mode mode)
{
	if (mode == STACK_BPFTRACE)
		append_plain(out, frame);
	else if (mode == STACK_PERF)
		append_as_perf(out, frame);
	else if (mode == STACK_BUILD_ID && frame->build_id.size_bytes)
		append_by_build_id(out, frame);
	else
		bytes_printf(out, "%lx", frame->address);
	bytes_printf(out, "\n");
}

void frame_append_interpreted(struct bytes *out, const struct frame *frame, enum stack_mode mode)
{
	append_name(out, mode == STACK_PERF ? "\t0 " : INDENT, frame->function);
	if (*frame->file) {
		append_name(out, " (", frame->file);
		if (frame->line)
			bytes_printf(out, ":%u", frame->line);
		bytes_printf(out, ")");
	}
	bytes_printf(out, "\n");
}
