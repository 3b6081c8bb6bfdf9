/* The verified bytecode as a listing, in the notation of the verifier's log. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/affix.h"
#include "prog/profile/code.h"
#include "prog/profile/helpers.h"

/* Encodings that are newer than the oldest headers this builds with. */
enum { MODE_SIGN_EXTEND = 0x80, JUMP_MAY_GOTO = 0xe0 };

struct writer {
	struct program_code *code;
	const struct namer *namer;
	struct listed_instruction *instruction;
	struct bytes text;
};

static int width_bits(const struct bpf_insn *insn)
{
	static const int bits[] = {
		[BPF_W >> 3] = 32, [BPF_H >> 3] = 16, [BPF_B >> 3] = 8, [BPF_DW >> 3] = 64};

	return bits[BPF_SIZE(insn->code) >> 3];
}

static void write_source(struct bytes *text, const struct bpf_insn *insn, char prefix)
{
	if (BPF_SRC(insn->code) == BPF_X)
		bytes_printf(text, "%c%d", prefix, insn->src_reg);
	else
		bytes_printf(text, "%d", insn->imm);
}

static void write_arithmetic(struct bytes *text, const struct bpf_insn *insn)
{
	static const char *const operators[16] = {
		"+=", "-=", "*=", "/=", "|=", "&=", "<<=", ">>=", NULL, "%=", "^=", "=", "s>>="};
	char prefix = BPF_CLASS(insn->code) == BPF_ALU64 ? 'r' : 'w';
	int operation = BPF_OP(insn->code);

	if (operation == BPF_END) {
		bytes_printf(text, "r%d = %s%d r%d", insn->dst_reg,
			     prefix == 'r'	   ? "bswap"
			     : BPF_SRC(insn->code) ? "be"
						   : "le",
			     insn->imm, insn->dst_reg);
	} else if (operation == BPF_NEG) {
		bytes_printf(text, "%c%d = -%c%d", prefix, insn->dst_reg, prefix, insn->dst_reg);
	} else {
		bytes_printf(text, "%c%d %s%s ", prefix, insn->dst_reg,
			     insn->off && operation != BPF_MOV ? "s" : "",
			     operators[operation >> 4] ?: "?=");
		if (operation == BPF_MOV && insn->off >= 8)
			bytes_printf(text, "(s%d)", insn->off);
		write_source(text, insn, prefix);
	}
}

static void write_atomic(struct bytes *text, const struct bpf_insn *insn)
{
	static const char *const names[16] = {
		[BPF_ADD >> 4] = "add", [BPF_OR >> 4] = "or",	  [BPF_AND >> 4] = "and",
		[BPF_XOR >> 4] = "xor", [BPF_XCHG >> 4] = "xchg", [BPF_CMPXCHG >> 4] = "cmpxchg"};

	if (insn->imm & BPF_FETCH)
		bytes_printf(text, "r%d = ", insn->imm == BPF_CMPXCHG ? 0 : insn->src_reg);
	bytes_printf(text, "atomic_%s((u%d *)(r%d %+d), r%d)",
		     (insn->imm >> 8 ? NULL : names[insn->imm >> 4]) ?: "access", width_bits(insn),
		     insn->dst_reg, insn->off, insn->src_reg);
}

static void write_store(struct bytes *text, const struct bpf_insn *insn)
{
	bool is_register = BPF_CLASS(insn->code) == BPF_STX;

	if (BPF_MODE(insn->code) == BPF_ATOMIC && is_register)
		write_atomic(text, insn);
	else if (BPF_MODE(insn->code) == BPF_ATOMIC)
		bytes_printf(text, "nospec");
	else
		bytes_printf(text, "*(u%d *)(r%d %+d) = %s%d", width_bits(insn), insn->dst_reg,
			     insn->off, is_register ? "r" : "",
			     is_register ? insn->src_reg : insn->imm);
}

/* Of a call's or an address's two fields, kernels differ in which holds the function's index. */
static void write_function(struct writer *writer, const struct bpf_insn *insn, int32_t other)
{
	const struct program_code *code = writer->code;
	uint32_t index = (uint32_t)insn->imm;

	if ((uint32_t)other < code->functions.count &&
	    (index >= code->functions.count || code->functions.items[other].first_bytecode ==
						       writer->instruction->offset + 1 + index))
		index = (uint32_t)other;
	writer->instruction->target =
		index < code->functions.count ? code->functions.items[index].name : "";
	bytes_printf(&writer->text, "%s", writer->instruction->target);
}

static void write_wide_load(struct writer *writer, const struct bpf_insn *insn)
{
	const char *map = code_map_name(writer->code, insn);

	bytes_printf(&writer->text, "r%d = ", insn->dst_reg);
	if (map)
		bytes_printf(&writer->text, "<%s>", map);
	else if (insn->src_reg == BPF_PSEUDO_FUNC)
		write_function(writer, insn + 1, insn[1].imm);
	else
		bytes_printf(&writer->text, "%#" PRIx64,
			     (uint32_t)insn->imm | (uint64_t)insn[1].imm << 32);
}

static void write_call(struct writer *writer, const struct bpf_insn *insn)
{
	const struct namer *namer = writer->namer;
	bool is_bpf;

	bytes_printf(&writer->text, "call ");
	if (insn->src_reg == BPF_PSEUDO_CALL) {
		write_function(writer, insn, insn->off);
		return;
	}
	/* The verifier has replaced the number of every other helper with where it is. */
	const char *name =
		insn->imm == BPF_FUNC_tail_call
			? "bpf_tail_call"
			: namer->name(namer->context, namer->call_base + insn->imm, &is_bpf);

	if (name)
		bytes_printf(&writer->text, "%s", helper_replaced_by(name));
	else
		bytes_printf(&writer->text, "%d", insn->imm);
}

static void write_jump(struct writer *writer, const struct bpf_insn *insn)
{
	static const char *const tests[16] = {NULL,  "==", ">",	 ">=", "&",  "!=", "s>",
					      "s>=", NULL, NULL, "<",  "<=", "s<", "s<="};
	struct bytes *text = &writer->text;
	char prefix = BPF_CLASS(insn->code) == BPF_JMP ? 'r' : 'w';
	int operation = BPF_OP(insn->code);
	char target[16];

	if (operation == BPF_CALL)
		return write_call(writer, insn);
	if (operation == BPF_EXIT)
		return bytes_printf(text, "exit");
	if (tests[operation >> 4]) {
		bytes_printf(text, "if %c%d %s ", prefix, insn->dst_reg, tests[operation >> 4]);
		write_source(text, insn, prefix);
		bytes_printf(text, " ");
	}
	bytes_printf(text, operation == JUMP_MAY_GOTO ? "may_goto " : "goto ");
	snprintf(target, sizeof(target), "%u",
		 writer->instruction->offset + 1 +
			 (operation == BPF_JA && prefix == 'w' ? insn->imm : insn->off));
	writer->instruction->target = dict_intern(&writer->code->strings, target);
}

static void write_insn(struct writer *writer, const struct bpf_insn *insn)
{
	switch (BPF_CLASS(insn->code)) {
	case BPF_ALU:
	case BPF_ALU64:
		return write_arithmetic(&writer->text, insn);
	case BPF_LD:
		return write_wide_load(writer, insn);
	case BPF_LDX:
		return bytes_printf(&writer->text, "r%d = *(%c%d *)(r%d %+d)", insn->dst_reg,
				    BPF_MODE(insn->code) == MODE_SIGN_EXTEND ? 's' : 'u',
				    width_bits(insn), insn->src_reg, insn->off);
	case BPF_ST:
	case BPF_STX:
		return write_store(&writer->text, insn);
	default:
		return write_jump(writer, insn);
	}
}

static const char *callee_of(const struct listed_instruction *call)
{
	return helper_replaced_by(strrchr(call->text, ' ') + 1);
}

/* arm64 calls through a register, and so names no function there. */
static bool is_same_call(const struct listed_instruction *bytecode,
			 const struct listed_instruction *machine)
{
	if (!starts_with(bytecode->text, "call ") ||
	    strcmp(bytecode->text, "call bpf_tail_call") == 0)
		return false;
	return starts_with(machine->text, "blr ") ||
	       ((starts_with(machine->text, "call ") || starts_with(machine->text, "bl ")) &&
		strcmp(callee_of(machine), callee_of(bytecode)) == 0);
}

/*
 * The kernel maps machine code to bytecode by lines alone, so a line's hits go to its start. But
 * the JIT keeps the order of a line's calls, and those keep their own.
 */
static void spread_hits(struct program_code *code)
{
	struct listed_instruction *end = code->bytecode.items + code->bytecode.count;
	struct listed_instruction *start = code->bytecode.items;
	struct listed_instruction *next_call = start;

	vec_for_each(machine, &code->machine) {
		while (start + 1 < end && start->line < machine->line)
			next_call = ++start;
		struct listed_instruction *call = next_call;

		while (call < end && call->line == start->line && !is_same_call(call, machine))
			call++;
		bool is_call = call < end && call->line == start->line;

		hits_add(is_call ? &call->hits : &start->hits, &machine->hits);
		next_call = is_call ? call + 1 : next_call;
	}
}

void code_list_bytecode(struct program_code *code, const struct namer *namer)
{
	uint32_t function = 0;
	int32_t line = -1;

	for (uint32_t index = 0, size; code->functions.count && index < code->insns.count;
	     index += size) {
		const struct bpf_insn *insn = &code->insns.items[index];

		size = BPF_CLASS(insn->code) == BPF_LD ? 2 : 1;
		if (index && function + 1 < code->functions.count &&
		    code->functions.items[function + 1].first_bytecode == index)
			function++;
		while (line + 1 < (ssize_t)code->lines.count &&
		       code->lines.items[line + 1].first_bytecode <= index)
			line++;
		vec_push(&code->bytecode,
			 (struct listed_instruction){
				 .offset = index,
				 .function = function,
				 .line = line,
				 .bytes = code_hex(code, insn, size * sizeof(*insn)),
				 .label = "",
				 .target = ""});
		struct writer writer = {
			.code = code, .namer = namer, .instruction = vec_last(&code->bytecode)};

		write_insn(&writer, insn);
		writer.instruction->text = dict_intern(&code->strings, (char *)writer.text.items);
		vec_free(&writer.text);
	}
	code_label_jumps(code, &code->bytecode);
	if (code->bytecode.count)
		spread_hits(code);
}
