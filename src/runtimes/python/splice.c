#include "runtimes/python/splice.h"

#include <string.h>

#include "base/affix.h"
#include "runtimes/python/layout.h"

struct splice {
	struct runtime_process *process;
	struct python_codes *codes;
	const struct runtime_stack *stack;
	struct bytes *packed;
	const struct python_entry *next; /* the first that is not packed yet */
	const struct python_entry *end;
	bool has_begun; /* some Python frame is packed */
};

/* The entry that ends the frames of the next eval loop, or splice->end. */
static const struct python_entry *next_eval_loop(const struct splice *splice)
{
	const struct python_entry *entry = splice->next;

	while (entry < splice->end && entry->code_id != PYTHON_EVAL_LOOP)
		entry++;
	return entry;
}

static void pack_eval_loop(struct splice *splice)
{
	const struct python_entry *loop = next_eval_loop(splice);

	splice->has_begun |= splice->next < loop;
	for (; splice->next < loop; splice->next++)
		python_codes_pack(splice->codes, splice->next, splice->packed);
	splice->next += loop < splice->end;
}

/* An address is surer than the name, which the compiler's cold half of the function lacks. */
static bool runs_next_loop(const struct splice *splice, size_t index)
{
	const struct python_binary *python = splice->process->description;
	const struct call_chain *chain = splice->stack->chain;
	const struct python_entry *loop = next_eval_loop(splice);

	if (splice->next == splice->end)
		return false;
	if (loop < splice->end && loop->position)
		return index + 1 < chain->depth && loop->position >= chain->frames[index].sp &&
		       loop->position < chain->frames[index + 1].sp;
	return chain->addresses[index] - splice->process->bias - python->eval_loop <
	       python->eval_loop_bytes;
}

/*
 * The interpreter's own functions tell something only where the innermost Python frame has called
 * them, and they have names. If it is built into another program, only its names tell them apart.
 */
static bool is_hidden(const struct splice *splice, size_t index)
{
	struct runtime_process *process = splice->process;
	uint64_t address = splice->stack->chain->addresses[index];
	uint64_t bias;

	if (index + 1 == splice->stack->chain->depth ||
	    symbolizer_binary(process->symbolizer, process->pid, address, &bias) != process->binary)
		return false;
	const struct symbol *symbol = symtab_at(binary_symtab(process->binary), address - bias);
	const char *file = basename(process->binary->path);

	if (starts_with(file, "python") || starts_with(file, "libpython"))
		return splice->has_begun || !symbol;
	return splice->has_begun && symbol &&
	       starts_with(symbol->name + (symbol->name[0] == '_'), "Py");
}

/* The frames are another program's if this one took its place before user space knew. */
static const struct python_frames *frames_of(const struct runtime_process *process,
					     const struct raw_stack *raw)
{
	const struct python_binary *python = process->description;
	const struct python_frames *frames =
		(const void *)(raw->copy + raw->copy_bytes - raw->python_bytes);

	if (!raw->python_bytes || frames->runtime != python->runtime + process->bias ||
	    frames->minor != python->layout.minor)
		return NULL;
	return frames;
}

bool python_splice(struct runtime_process *process, struct python_codes *codes,
		   const struct runtime_stack *stack, struct bytes *packed)
{
	const struct python_frames *frames = frames_of(process, stack->raw);

	if (!frames)
		return false;
	struct splice splice = {
		.process = process,
		.codes = codes,
		.stack = stack,
		.packed = packed,
		.next = frames->entries,
		.end = (const void *)(stack->raw->copy + stack->raw->copy_bytes),
	};

	for (size_t i = 0; i < stack->chain->depth; i++) {
		if (runs_next_loop(&splice, i))
			pack_eval_loop(&splice);
		else if (!is_hidden(&splice, i))
			runtime_pack_native(process, stack, i, packed);
		if (splice.next == splice.end && !frames->is_whole)
			break;
	}
	while (splice.next < splice.end)
		pack_eval_loop(&splice);
	if (!frames->is_whole && !stack->chain->is_truncated)
		stack_pack_frame(
			packed,
			&(struct frame){.function = "[truncated]", .object = "", .file = ""});
	return true;
}
