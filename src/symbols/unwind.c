#include "symbols/unwind.h"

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

enum { ARM64_LINK_REGISTER = 30 };

struct frame_state {
	uint64_t pc;
	bool is_interrupted;				   /* so that pc is not a return address */
	struct saved_word registers[UNWIND_REGISTERS + 1]; /* the last is CFI_BASE_CFA */
};

struct walk {
	const struct user_context *context;
	const struct unwind_guide *guide;
	const struct abi *abi;
	struct frame_state frame;
	const struct cfi_rule *rule; /* of the frame; NULL if no code is mapped there */
	struct symbolizer *symbolizer;
	pid_t pid;
	bool is_innermost;
	bool has_left_first_stack;
	bool trusts_only_frame_pointers;
};

static struct saved_word known(uint64_t value)
{
	return (struct saved_word){.unread = value};
}

/* A register that holds an address in the stack. */
static uint64_t pointer_in(const struct walk *walk, const struct frame_state *frame, size_t number)
{
	return user_context_follow(walk->context, frame->registers[number]);
}

static uint64_t sp_of(const struct walk *walk, const struct frame_state *frame)
{
	return pointer_in(walk, frame, walk->abi->sp);
}

static bool evaluate(const struct walk *walk, const struct cfi_value *value,
		     struct saved_word *result)
{
	if (!value->is_loaded && !value->offset) {
		*result = walk->frame.registers[value->base];
		return true;
	}
	uint64_t sum = pointer_in(walk, &walk->frame, value->base) + value->offset;

	if (value->is_loaded)
		return user_context_restore(walk->context, sum, result);
	*result = known(sum);
	return true;
}

/* A register that cannot be loaded keeps its value: in an epilogue it has been popped already. */
static bool caller_by_rule(struct walk *walk, struct frame_state *caller)
{
	const struct cfi_rule *rule = walk->rule;
	struct saved_word *cfa = &walk->frame.registers[CFI_BASE_CFA];

	if (!evaluate(walk, &rule->cfa, cfa))
		return false;
	*cfa = known(user_context_follow(walk->context, *cfa) + rule->cfa_addend);
	*caller = walk->frame;
	caller->registers[walk->abi->sp] = *cfa;
	for (const struct cfi_value *saved = rule->saved; saved < rule->saved + rule->saved_count;
	     saved++)
		if (!evaluate(walk, saved, &caller->registers[saved->target]) &&
		    saved->target == rule->return_register)
			return false;
	caller->pc = user_context_use(walk->context, caller->registers[rule->return_register]) &
		     walk->abi->code_mask;
	caller->is_interrupted = rule->kind == CFI_SIGNAL;
	return true;
}

static bool leads_to_second_stack(const struct walk *walk, uint64_t address)
{
	return !walk->has_left_first_stack &&
	       stack_copy_holds(&walk->context->second_stack, address, 1);
}

static bool caller_by_frame_pointer(const struct walk *walk, struct frame_state *caller)
{
	const struct abi *abi = walk->abi;
	uint64_t record = pointer_in(walk, &walk->frame, abi->fp);

	if (record - sp_of(walk, &walk->frame) > MAX_FRAME_BYTES &&
	    !leads_to_second_stack(walk, record))
		return false;
	*caller = walk->frame;
	caller->is_interrupted = false;
	caller->registers[abi->sp] = known(record + 2 * (uint64_t)abi->word_bytes);
	if (!user_context_restore(walk->context, record, &caller->registers[abi->fp]) ||
	    !user_context_load(walk->context, record + abi->word_bytes, &caller->pc))
		return false;
	caller->pc &= abi->code_mask;
	return true;
}

static bool makes_progress(const struct walk *walk, const struct frame_state *caller)
{
	uint64_t sp = sp_of(walk, &walk->frame);
	uint64_t caller_sp = sp_of(walk, caller);

	return caller_sp > sp || (caller_sp == sp && caller->pc != walk->frame.pc) ||
	       caller->is_interrupted || leads_to_second_stack(walk, caller_sp);
}

static const struct cfi_rule *rule_of(const struct walk *walk, const struct frame_state *frame)
{
	bool is_in_call = !frame->is_interrupted;

	return symbolizer_rule(walk->symbolizer, walk->pid, frame->pc - is_in_call, is_in_call);
}

enum step_result { STEP_TAKEN, STEP_FAILED, STEP_AT_ROOT, STEP_TO_ROOT };

static enum step_result move_to(struct walk *walk, const struct frame_state *caller,
				bool needs_call)
{
	const struct cfi_rule *rule = makes_progress(walk, caller) ? rule_of(walk, caller) : NULL;

	if (!rule || (needs_call && rule->follows_no_call))
		return STEP_FAILED;
	walk->has_left_first_stack |= leads_to_second_stack(walk, sp_of(walk, caller));
	walk->frame = *caller;
	walk->rule = rule;
	walk->is_innermost = false;
	return STEP_TAKEN;
}

/* Whoever makes a coroutine's stack plants a return address in it: 0, or code that cleans up. */
static enum step_result step_by_table(struct walk *walk)
{
	struct frame_state caller;

	if (!caller_by_rule(walk, &caller))
		return STEP_FAILED;
	if (!caller.pc)
		return STEP_AT_ROOT;
	enum step_result result = move_to(walk, &caller, false);

	return result == STEP_TAKEN && walk->rule->follows_no_call ? STEP_TO_ROOT : result;
}

static enum step_result step_on_same_stack(struct walk *walk)
{
	enum cfi_kind kind = walk->rule ? walk->rule->kind : CFI_UNKNOWN;
	struct frame_state caller;

	if (kind == CFI_OUTERMOST)
		return STEP_AT_ROOT;
	if (kind == CFI_SIGNAL || (kind == CFI_CALL && !walk->trusts_only_frame_pointers))
		return step_by_table(walk);
	if (kind == CFI_INFERRED && caller_by_rule(walk, &caller) &&
	    move_to(walk, &caller, true) == STEP_TAKEN)
		return STEP_TAKEN;
	return caller_by_frame_pointer(walk, &caller) ? move_to(walk, &caller, false) : STEP_FAILED;
}

/* For a call, the runtime saves the address of a stand-in for the function that switched stacks. */
static enum step_result step_to_goroutine(struct walk *walk)
{
	const struct stopped_goroutine *goroutine = &walk->context->goroutine;
	bool is_stand_in = walk->rule->go_switch == GO_SWITCH_CALL;
	struct frame_state resumed = {.pc = goroutine->pc, .is_interrupted = is_stand_in};

	resumed.registers[walk->abi->sp] = known(goroutine->sp);
	resumed.registers[walk->abi->fp] = known(goroutine->fp);
	resumed.registers[ARM64_LINK_REGISTER] = known(goroutine->lr);
	if (move_to(walk, &resumed, false) != STEP_TAKEN)
		return STEP_FAILED;
	walk->trusts_only_frame_pointers = false;
	return is_stand_in ? step_on_same_stack(walk) : STEP_TAKEN;
}

/* If the frame pointer leads on up the system stack, the thread was there before this call. */
static bool has_left_goroutine(const struct walk *walk)
{
	if (!leads_to_second_stack(walk, walk->context->goroutine.sp))
		return false;
	uint64_t fp = pointer_in(walk, &walk->frame, walk->abi->fp);

	return !(fp > sp_of(walk, &walk->frame) && stack_copy_holds(&walk->context->stack, fp, 1));
}

static enum step_result step_unguided(struct walk *walk)
{
	enum go_switch go_switch = walk->rule ? walk->rule->go_switch : GO_SWITCH_NONE;

	if (go_switch == GO_SWITCH_NONE)
		return step_on_same_stack(walk);
	if (go_switch != GO_SWITCH_VDSO && has_left_goroutine(walk))
		return step_to_goroutine(walk);
	if (go_switch == GO_SWITCH_GROWTH && !walk->is_innermost)
		return STEP_AT_ROOT; /* the goroutine has been put aside, and the scheduler runs */
	walk->trusts_only_frame_pointers |= go_switch == GO_SWITCH_VDSO || !walk->is_innermost;
	return step_on_same_stack(walk);
}

static struct unwind_frame current_frame(const struct walk *walk)
{
	return (struct unwind_frame){.pc = walk->frame.pc,
				     .sp = sp_of(walk, &walk->frame),
				     .fp = walk->frame.registers[walk->abi->fp],
				     .is_interrupted = walk->frame.is_interrupted};
}

static enum step_result step(struct walk *walk)
{
	const struct unwind_guide *guide = walk->guide;
	struct unwind_frame frame = current_frame(walk);
	struct unwind_frame found = {0};
	enum unwind_verdict verdict =
		guide ? guide->step(guide->context, walk->context, &frame, &found)
		      : UNWIND_NOT_MINE;

	if (verdict == UNWIND_NOT_MINE)
		return step_unguided(walk);
	/* A guide guesses about code that was interrupted, from any register. */
	if (frame.is_interrupted)
		user_context_read_more(walk->context);
	if (verdict != UNWIND_HAS_CALLER)
		return verdict == UNWIND_AT_ROOT ? STEP_AT_ROOT : STEP_FAILED;
	struct frame_state caller = walk->frame;

	caller.pc = found.pc & walk->abi->code_mask;
	caller.is_interrupted = found.is_interrupted;
	caller.registers[walk->abi->sp] = known(found.sp);
	caller.registers[walk->abi->fp] = found.fp;
	return move_to(walk, &caller, false);
}

/* A signal handler or a coroutine returns to the start of some code, which follows no call. */
static uint64_t address_to_name(const struct walk *walk, enum step_result result)
{
	bool is_in_call = !walk->frame.is_interrupted && walk->rule->kind != CFI_SIGNAL &&
			  result != STEP_TO_ROOT;

	return walk->frame.pc - is_in_call;
}

void unwind_guided(struct symbolizer *symbolizer, pid_t pid, const struct user_context *context,
		   const struct unwind_guide *guide, struct call_chain *chain)
{
	struct walk walk = {.context = context,
			    .guide = guide,
			    .abi = &abis[context->abi],
			    .frame = {.pc = context->pc, .is_interrupted = true},
			    .symbolizer = symbolizer,
			    .pid = pid,
			    .is_innermost = true};
	enum step_result result = STEP_TAKEN;

	for (size_t i = 0; i < UNWIND_REGISTERS; i++)
		walk.frame.registers[i] = user_context_register(context, i);
	walk.rule = rule_of(&walk, &walk.frame);
	chain->addresses[0] = context->pc;
	chain->frames[0] = current_frame(&walk);
	for (chain->depth = 1; result == STEP_TAKEN && chain->depth < UNWIND_MAX_DEPTH;) {
		result = step(&walk);
		if (result != STEP_TAKEN && result != STEP_TO_ROOT)
			break;
		chain->frames[chain->depth] = current_frame(&walk);
		chain->addresses[chain->depth++] = address_to_name(&walk, result);
	}
	chain->is_truncated = result == STEP_TAKEN || result == STEP_FAILED;
	if (context->reads)
		context->reads->is_truncated = chain->is_truncated;
}

void unwind(struct symbolizer *symbolizer, pid_t pid, const struct user_context *context,
	    struct call_chain *chain)
{
	unwind_guided(symbolizer, pid, context, NULL, chain);
}

void call_chain_pack_end(const struct call_chain *chain, struct bytes *packed)
{
	if (chain->is_truncated)
		stack_pack_frame(
			packed,
			&(struct frame){.function = "[truncated]", .object = "", .file = ""});
}

void unwind_and_pack(struct symbolizer *symbolizer, pid_t pid, const struct user_context *context,
		     struct bytes *packed)
{
	struct call_chain chain;

	unwind(symbolizer, pid, context, &chain);
	if (context->reads && context->reads->on_complete)
		context->reads->on_complete(context->reads);
	for (size_t i = 0; i < chain.depth; i++)
		symbolizer_pack(symbolizer, pid, chain.addresses[i], packed);
	call_chain_pack_end(&chain, packed);
}
