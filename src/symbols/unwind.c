#include "symbols/unwind.h"

#include <string.h>

#include "base/units.h"

/* A frame pointer further than this above the stack pointer is just some other value. */
#define MAX_FRAME_BYTES MIB

struct abi {
	uint8_t sp;
	uint8_t fp;
	uint8_t word_bytes;
	uint64_t code_mask; /* arm64 signs return addresses in their top bits */
};

static const struct abi abis[] = {
	[UNWIND_X86_64] = {.sp = 7, .fp = 6, .word_bytes = 8, .code_mask = UINT64_MAX},
	[UNWIND_I386] = {.sp = 4, .fp = 5, .word_bytes = 4, .code_mask = UINT32_MAX},
	[UNWIND_ARM64] = {.sp = 31, .fp = 29, .word_bytes = 8, .code_mask = UINT64_MAX >> 16},
};

struct frame_state {
	uint64_t pc;
	uint64_t registers[UNWIND_REGISTERS + 1]; /* the last is CFI_BASE_CFA */
};

struct walk {
	const struct user_context *context;
	const struct abi *abi;
	struct frame_state frame;
	bool is_out_of_stack;
};

#ifdef __aarch64__
void user_context_set_registers(struct user_context *context, const uint64_t *pt_regs)
{
	context->abi = UNWIND_ARM64;
	memcpy(context->registers, pt_regs, sizeof(context->registers));
	context->pc = pt_regs[UNWIND_REGISTERS];
}
#else
void user_context_set_registers(struct user_context *context, const uint64_t *pt_regs)
{
	enum {
		R15,
		R14,
		R13,
		R12,
		BP,
		BX,
		R11,
		R10,
		R9,
		R8,
		AX,
		CX,
		DX,
		SI,
		DI,
		IP = 16,
		CS,
		SP = 19
	};
	enum { CS_32_BIT = 0x23 };
	static const uint8_t wide[] = {AX, DX, CX,  BX,	 SI,  DI,  BP,	SP,
				       R8, R9, R10, R11, R12, R13, R14, R15};
	static const uint8_t narrow[] = {AX, CX, DX, BX, SP, BP, SI, DI};

	context->abi = (uint16_t)pt_regs[CS] == CS_32_BIT ? UNWIND_I386 : UNWIND_X86_64;
	context->pc = pt_regs[IP];
	for (size_t i = 0; i < ARRAY_COUNT(wide); i++)
		context->registers[i] = pt_regs[wide[i]];
	for (size_t i = 0; context->abi == UNWIND_I386 && i < ARRAY_COUNT(narrow); i++)
		context->registers[i] = (uint32_t)pt_regs[narrow[i]];
}
#endif

static bool load(const struct walk *walk, uint64_t address, uint64_t *word)
{
	const struct user_context *context = walk->context;
	uint64_t offset = address - context->stack_address;
	uint32_t narrow;

	if (offset >= context->stack_bytes || context->stack_bytes - offset < walk->abi->word_bytes)
		return false;
	if (walk->abi->word_bytes == sizeof(*word)) {
		memcpy(word, context->stack + offset, sizeof(*word));
	} else {
		memcpy(&narrow, context->stack + offset, sizeof(narrow));
		*word = narrow;
	}
	return true;
}

static bool evaluate(const struct walk *walk, const struct cfi_value *value, uint64_t *result)
{
	uint64_t sum = walk->frame.registers[value->base] + value->offset;

	if (value->is_loaded)
		return load(walk, sum, result);
	*result = sum;
	return true;
}

/* A register that cannot be loaded keeps its value: in an epilogue it has been popped already. */
static bool step_by_rule(struct walk *walk, const struct cfi_rule *rule, struct frame_state *caller)
{
	uint64_t *cfa = &walk->frame.registers[CFI_BASE_CFA];

	walk->is_out_of_stack = !evaluate(walk, &rule->cfa, cfa);
	*cfa += rule->cfa_addend;
	*caller = walk->frame;
	caller->registers[walk->abi->sp] = *cfa;
	for (const struct cfi_value *saved = rule->saved; saved < rule->saved + rule->saved_count;
	     saved++)
		if (!evaluate(walk, saved, &caller->registers[saved->target]))
			walk->is_out_of_stack |= saved->target == rule->return_register;
	caller->pc = caller->registers[rule->return_register] & walk->abi->code_mask;
	return !walk->is_out_of_stack;
}

static bool step_by_frame_pointer(struct walk *walk, struct frame_state *caller)
{
	const struct abi *abi = walk->abi;
	uint64_t record = walk->frame.registers[abi->fp];

	if (record - walk->frame.registers[abi->sp] > MAX_FRAME_BYTES)
		return false;
	*caller = walk->frame;
	caller->registers[abi->sp] = record + 2 * (uint64_t)abi->word_bytes;
	walk->is_out_of_stack = !load(walk, record, &caller->registers[abi->fp]) ||
				!load(walk, record + abi->word_bytes, &caller->pc);
	caller->pc &= abi->code_mask;
	return !walk->is_out_of_stack;
}

static bool makes_progress(const struct walk *walk, const struct frame_state *caller)
{
	uint64_t sp = walk->frame.registers[walk->abi->sp];
	uint64_t caller_sp = caller->registers[walk->abi->sp];

	return caller_sp > sp || (caller_sp == sp && caller->pc != walk->frame.pc);
}

void unwind(struct symbolizer *symbolizer, pid_t pid, const struct user_context *context,
	    struct call_chain *chain)
{
	struct walk walk = {
		.context = context, .abi = &abis[context->abi], .frame.pc = context->pc};
	const struct cfi_rule *rule = symbolizer_rule(symbolizer, pid, context->pc);

	memcpy(walk.frame.registers, context->registers, sizeof(context->registers));
	chain->addresses[0] = context->pc;
	for (chain->depth = 1; chain->depth < UNWIND_MAX_DEPTH; chain->depth++) {
		enum cfi_kind kind = rule ? rule->kind : CFI_UNKNOWN;
		struct frame_state caller;

		if (kind == CFI_OUTERMOST ||
		    !(kind == CFI_UNKNOWN ? step_by_frame_pointer(&walk, &caller)
					  : step_by_rule(&walk, rule, &caller)) ||
		    (kind != CFI_SIGNAL && !makes_progress(&walk, &caller)))
			break;
		uint64_t address = caller.pc - (kind != CFI_SIGNAL);

		rule = symbolizer_rule(symbolizer, pid, address);
		if (!rule)
			break;
		/* A handler returns to the start of the trampoline, which follows no call. */
		chain->addresses[chain->depth] = rule->kind == CFI_SIGNAL ? caller.pc : address;
		walk.frame = caller;
	}
	chain->is_truncated = walk.is_out_of_stack || chain->depth == UNWIND_MAX_DEPTH;
}

void unwind_and_pack(struct symbolizer *symbolizer, pid_t pid, const struct user_context *context,
		     struct bytes *packed)
{
	struct call_chain chain;

	unwind(symbolizer, pid, context, &chain);
	for (size_t i = 0; i < chain.depth; i++)
		symbolizer_pack(symbolizer, pid, chain.addresses[i], packed);
	if (chain.is_truncated)
		stack_pack_frame(packed, &(struct frame){"[truncated]", "", ""});
}
