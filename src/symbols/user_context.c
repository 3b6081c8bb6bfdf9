#include "symbols/user_context.h"

#include <string.h>

#include "base/units.h"
#include "base/vec.h"

/* A smaller frame pointer only marks the end of the chain, wherever the stack is. */
enum { LEAST_ADDRESS = 4096 };

static struct saved_word register_word(const uint64_t *pt_regs, uint16_t index)
{
	return (struct saved_word){.unread = pt_regs[index], .source_plus_one = index + 1};
}

#ifdef __aarch64__
void user_context_set_registers(struct user_context *context, const uint64_t *pt_regs)
{
	context->abi = UNWIND_ARM64;
	memcpy(context->registers, pt_regs, sizeof(context->registers));
	context->pc = user_context_use(context, register_word(pt_regs, STACK_PC_WORD));
}

struct saved_word user_context_register(const struct user_context *context, size_t number)
{
	return register_word(context->registers, number);
}
#else
/* The words of struct pt_regs. */
enum { R15, R14, R13, R12, BP, BX, R11, R10, R9, R8, AX, CX, DX, SI, DI };
enum { CS = 17, SP = STACK_SP_WORD };
enum { CS_32_BIT = 0x23 };

/* By DWARF number. */
static const uint8_t wide[] = {AX, DX, CX,  BX,	 SI,  DI,  BP,	SP,
			       R8, R9, R10, R11, R12, R13, R14, R15};
static const uint8_t narrow[] = {AX, CX, DX, BX, SP, BP, SI, DI};

void user_context_set_registers(struct user_context *context, const uint64_t *pt_regs)
{
	context->pc = user_context_use(context, register_word(pt_regs, STACK_PC_WORD));
	uint16_t segment = user_context_use(context, register_word(pt_regs, CS));

	context->abi = segment == CS_32_BIT ? UNWIND_I386 : UNWIND_X86_64;
	for (size_t i = 0; i < ARRAY_COUNT(wide); i++)
		context->registers[i] = pt_regs[wide[i]];
	if (context->abi != UNWIND_I386)
		return;
	user_context_read_more(context);
	for (size_t i = 0; i < ARRAY_COUNT(narrow); i++)
		context->registers[i] = (uint32_t)pt_regs[narrow[i]];
}

struct saved_word user_context_register(const struct user_context *context, size_t number)
{
	return (struct saved_word){.unread = context->registers[number],
				   .source_plus_one =
					   number < ARRAY_COUNT(wide) ? wide[number] + 1 : 0};
}
#endif

void user_context_of_copy(struct user_context *context, const struct raw_stack *stack)
{
	const struct second_stack *second = &stack->second;
	uint64_t native_bytes = stack->copy_bytes - stack->python_bytes;
	uint64_t first_bytes =
		second->address ? min_u64(second->copy_offset, native_bytes) : native_bytes;

	context->stack = (struct stack_copy){
		.bytes = stack->copy, .address = stack->user_sp, .size_bytes = first_bytes};
	context->second_stack = (struct stack_copy){.bytes = stack->copy + first_bytes,
						    .address = second->address,
						    .size_bytes = native_bytes - first_bytes};
	context->goroutine = (struct stopped_goroutine){.sp = second->goroutine_sp,
							.pc = second->goroutine_pc,
							.lr = second->goroutine_lr,
							.fp = second->goroutine_fp};
	user_context_set_registers(context, (const uint64_t *)stack->registers);
}

bool stack_copy_holds(const struct stack_copy *copy, uint64_t address, size_t size_bytes)
{
	uint64_t offset = address - copy->address;

	return offset < copy->size_bytes && copy->size_bytes - offset >= size_bytes;
}

/* No copy has what lies outside STACK_COPY_BYTES, so failing to read that depends on nothing. */
static uint16_t source_plus_one(const struct user_context *context, uint64_t address)
{
	uint64_t offset = address - context->stack.address;

	if (offset >= STACK_COPY_BYTES)
		return 0;
	if (offset % sizeof(uint64_t) ||
	    !stack_copy_holds(&context->stack, address, sizeof(uint64_t)))
		user_context_read_more(context);
	return STACK_REGISTER_WORDS + offset / sizeof(uint64_t) + 1;
}

bool user_context_restore(const struct user_context *context, uint64_t address,
			  struct saved_word *word)
{
	const struct stack_copy *copy = &context->stack;
	size_t word_bytes = context->abi == UNWIND_I386 ? sizeof(uint32_t) : sizeof(uint64_t);
	struct saved_word found = {.source_plus_one = source_plus_one(context, address)};

	if (!stack_copy_holds(copy, address, word_bytes))
		copy = &context->second_stack;
	if (!stack_copy_holds(copy, address, word_bytes))
		return false;
	if (word_bytes == sizeof(uint64_t))
		memcpy(&found.unread, copy->bytes + (address - copy->address), sizeof(uint64_t));
	else
		memcpy(&found.unread, copy->bytes + (address - copy->address), sizeof(uint32_t));
	*word = found;
	return true;
}

static uint64_t log_read(const struct user_context *context, struct saved_word word,
			 bool is_relative)
{
	struct stack_reads *reads = context->reads;
	uint16_t source = word.source_plus_one - 1;

	if (!reads || !word.source_plus_one || reads->has_source[is_relative][source])
		return word.unread;
	reads->has_source[is_relative][source] = true;
	if (reads->count == PATTERN_MAX_CHECKS)
		reads->is_partial = true;
	else
		reads->checks[reads->count++] = (struct stack_check){
			.value = word.unread - (is_relative ? context->stack.address : 0),
			.source = source,
			.is_relative = is_relative};
	return word.unread;
}

uint64_t user_context_use(const struct user_context *context, struct saved_word word)
{
	return log_read(context, word, false);
}

uint64_t user_context_follow(const struct user_context *context, struct saved_word word)
{
	return log_read(context, word, word.unread >= LEAST_ADDRESS);
}

bool user_context_load(const struct user_context *context, uint64_t address, uint64_t *word)
{
	struct saved_word found;

	if (!user_context_restore(context, address, &found))
		return false;
	*word = user_context_use(context, found);
	return true;
}

void user_context_read_more(const struct user_context *context)
{
	if (context->reads)
		context->reads->is_partial = true;
}
