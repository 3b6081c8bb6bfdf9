/* The JIT's machine code as a listing: calls named, jumps labelled, maps recognised. */
#include <elf.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/affix.h"
#include "prog/profile/code.h"
#include "symbols/disassembler.h"

enum { LONGEST_PROLOGUE = 28, BPF_REGISTERS = 10 };

/* How each JIT spells things. */
static const struct dialect {
	const char *registers[BPF_REGISTERS];
	/* Patterns, separated by ";": */
	const char *branches; /* mnemonics */
	const char *prologue; /* instructions that it may end with */
	const char *padding;  /* and those that may come before its end */
} dialects[] = {
	[ARCH_X86_64] =
		{.registers = {"rax", "rdi", "rsi", "rdx", "rcx", "r8", "rbx", "r13", "r14", "r15"},
		 .branches = "j*;call",
		 .prologue = "push *;mov rbp, rsp;sub rsp, *",
		 .padding = "endbr64 ;nop *;xor ?ax, ?ax;cmp rax, 0x21;ja *;jmp *;mov rax, rsp"},
	[ARCH_ARM64] =
		{.registers = {"x7", "x0", "x1", "x2", "x3", "x4", "x19", "x20", "x21", "x22"},
		 .branches = "b;b.*;bl;cb*z;tb*z",
		 .prologue = "stp *;mov x29, sp;mov x2?, sp;sub sp, sp, *;sub x27, *",
		 .padding = "bti *;hint *;paciasp ;nop ;add x9, x30, *;mov x9, x30;mov? x26, *"},
};

struct decoded {
	uint32_t size_bytes;
	char mnemonic[32], operands[160];
};

struct lister {
	struct program_code *code;
	const struct namer *namer;
	const struct dialect *dialect;
	uint32_t least_bytes; /* of an instruction */
	struct disassembler disassembler;
	const struct program_code_function *function;
	int32_t line;
	size_t next_insn;  /* where the search for the next map's load begins */
	uint64_t constant; /* arm64 builds an address in four steps */
	bool is_in_prologue;
};

/* What capstone does not know comes back as data, so that the listing goes on. */
static struct decoded decode(struct lister *lister, const uint8_t *bytes, size_t size_bytes,
			     uint64_t address)
{
	const cs_insn *insn = disassembler_read(&lister->disassembler, bytes, size_bytes, address);
	struct decoded decoded = {
		.size_bytes = size_bytes < lister->least_bytes ? 1 : lister->least_bytes,
		.mnemonic = "(data)"};

	if (insn) {
		decoded.size_bytes = insn->size;
		snprintf(decoded.mnemonic, sizeof(decoded.mnemonic), "%s", insn->mnemonic);
		snprintf(decoded.operands, sizeof(decoded.operands), "%s", insn->op_str);
	}
	return decoded;
}

static bool matches_any(const char *patterns, const char *text)
{
	for (char pattern[32]; *patterns; patterns += *patterns == ';') {
		int length = (int)strcspn(patterns, ";");

		snprintf(pattern, sizeof(pattern), "%.*s", length, patterns);
		if (fnmatch(pattern, text, 0) == 0)
			return true;
		patterns += length;
	}
	return false;
}

static const char *name_address(const struct lister *lister, uint64_t address,
				struct listed_instruction *instruction)
{
	bool is_bpf = false;
	const char *name = lister->namer->name(lister->namer->context, address, &is_bpf);

	if (name && is_bpf)
		instruction->target = dict_intern(&lister->code->strings, name);
	return name;
}

/* The operand that is an address, where a branch has one, is its last. */
static void name_branch(const struct lister *lister, struct decoded *decoded,
			struct listed_instruction *instruction)
{
	char *operand = strrchr(decoded->operands, ' ');

	operand = operand ? operand + 1 : decoded->operands;
	char *end, *digits = operand + (*operand == '#');
	uint64_t address = strtoull(digits, &end, 0);
	uint64_t offset = address - lister->function->address;
	size_t room = sizeof(decoded->operands) - (size_t)(operand - decoded->operands);
	char number[24];

	if (end == digits || *end)
		return;
	if (offset < lister->function->size_bytes) {
		snprintf(number, sizeof(number), "%u", lister->function->offset + (uint32_t)offset);
		instruction->target = dict_intern(&lister->code->strings, number);
		*operand = '\0';
		return;
	}
	const char *name = name_address(lister, address, instruction);

	if (name)
		snprintf(operand, room, "%s", name);
}

/* Returns the kernel address that the instruction finishes loading into a register, or 0. */
static uint64_t loaded_address(struct lister *lister, const struct decoded *decoded,
			       const uint8_t *next, size_t next_bytes)
{
	const char *operand = strstr(decoded->operands, ", ");
	char *end;

	if (!operand || !matches_any("mov;movabs;movn;movz;movk", decoded->mnemonic))
		return 0;
	operand += 2 + (operand[2] == '#');
	uint64_t value = strtoull(operand, &end, 0);
	unsigned shift = strchr(end, '#') ? strtoul(strchr(end, '#') + 1, NULL, 0) % 64 : 0;

	if (end == operand)
		return 0;
	if (strcmp(decoded->mnemonic, "movk") == 0)
		lister->constant =
			(lister->constant & ~(UINT64_C(0xffff) << shift)) | value << shift;
	else
		lister->constant =
			strcmp(decoded->mnemonic, "movn") ? value << shift : ~(value << shift);
	/* Small negative numbers, such as error codes, are not addresses. */
	if (lister->constant >> 56 != 0xff || lister->constant > (uint64_t)-0x100000)
		return 0;
	return strcmp(decode(lister, next, next_bytes, 0).mnemonic, "movk") ? lister->constant : 0;
}

/*
 * The kernel tells no map's address. But the JIT keeps the order of the bytecode, where each load
 * of a map has its id: the next 64-bit load into the same register is the same one.
 */
static const char *match_map(struct lister *lister, const char *operands, uint64_t address)
{
	struct program_code *code = lister->code;
	size_t end = lister->line + 1 < (ssize_t)code->lines.count
			     ? code->lines.items[lister->line + 1].first_bytecode
			     : code->insns.count;

	for (size_t i = lister->next_insn; i < end && i + 1 < code->insns.count; i++) {
		const struct bpf_insn *load = &code->insns.items[i];

		if (load->code != (BPF_LD | BPF_IMM | BPF_DW) || load->dst_reg >= BPF_REGISTERS)
			continue;
		const char *name = lister->dialect->registers[load->dst_reg];
		const char *map = code_map_name(code, load);
		uint64_t value = (uint32_t)load->imm | (uint64_t)load[1].imm << 32;

		if (!starts_with(operands, name) || operands[strlen(name)] != ',' ||
		    (!map && value != address))
			continue;
		lister->next_insn = i + 1;
		return map;
	}
	return NULL;
}

static void name_constant(struct lister *lister, struct decoded *decoded, uint64_t address,
			  struct listed_instruction *instruction)
{
	const char *function = name_address(lister, address, instruction);
	const char *map = function ? NULL : match_map(lister, decoded->operands, address);
	char *at = decoded->operands + strlen(decoded->operands);

	/* Where one instruction holds the whole address, the name takes its place. */
	if (!strchr(decoded->operands, '#'))
		at = strchr(decoded->operands, ',') + 1;
	if (function || map)
		snprintf(at, sizeof(decoded->operands) - (size_t)(at - decoded->operands), " <%s>",
			 map ?: function);
}

/* The line table gives the prologue to the first line, so it is known by its instructions. */
static void follow_prologue(struct lister *lister, const struct decoded *decoded, size_t first)
{
	struct listing *listing = &lister->code->machine;
	char *text = mem_printf("%s %s", decoded->mnemonic, decoded->operands);

	if (lister->is_in_prologue && matches_any(lister->dialect->prologue, text))
		for (size_t i = first; i < listing->count; i++)
			listing->items[i].is_prologue = true;
	else if (listing->count - first > LONGEST_PROLOGUE ||
		 !matches_any(lister->dialect->padding, text))
		lister->is_in_prologue = false;
	free(text);
}

static void follow_lines(struct lister *lister, uint32_t offset)
{
	const struct program_code *code = lister->code;

	while (lister->line + 1 < (ssize_t)code->lines.count &&
	       code->lines.items[lister->line + 1].offset <= offset)
		lister->next_insn = code->lines.items[++lister->line].first_bytecode;
}

static void list_function(struct lister *lister)
{
	struct program_code *code = lister->code;
	const struct program_code_function *function = lister->function;
	uint32_t end = function->offset + function->size_bytes;
	size_t first = code->machine.count;

	lister->is_in_prologue = true;
	for (uint32_t offset = function->offset; offset < end && end <= code->image.count;) {
		const uint8_t *bytes = code->image.items + offset;
		struct decoded decoded = decode(lister, bytes, end - offset,
						function->address + offset - function->offset);
		uint32_t size = decoded.size_bytes;

		follow_lines(lister, offset);
		vec_push(&code->machine,
			 (struct listed_instruction){.offset = offset,
						     .function = function - code->functions.items,
						     .line = lister->line,
						     .bytes = code_hex(code, bytes, size),
						     .label = "",
						     .target = ""});
		struct listed_instruction *instruction = vec_last(&code->machine);
		uint64_t address =
			loaded_address(lister, &decoded, bytes + size, end - offset - size);

		follow_prologue(lister, &decoded, first);
		if (address)
			name_constant(lister, &decoded, address, instruction);
		else if (matches_any(lister->dialect->branches, decoded.mnemonic))
			name_branch(lister, &decoded, instruction);
		bool has_operands = *decoded.operands || *instruction->target;
		char *text = mem_printf("%-*s%s%s", has_operands ? 6 : 0, decoded.mnemonic,
					has_operands ? " " : "", decoded.operands);

		instruction->text = dict_intern(&code->strings, text);
		free(text);
		for (; size--; offset++)
			hits_add(&instruction->hits, map_get(&code->hits, offset));
	}
}

int code_list_machine(struct program_code *code, enum architecture architecture,
		      const struct namer *namer, struct error *err)
{
	bool is_arm = architecture == ARCH_ARM64;
	struct lister lister = {.code = code,
				.namer = namer,
				.dialect = &dialects[architecture],
				.least_bytes = is_arm ? 4 : 1,
				.line = -1};

	if (disassembler_open(&lister.disassembler, is_arm ? EM_AARCH64 : EM_X86_64, err) < 0)
		return -1;
	vec_for_each(function, &code->functions) {
		lister.function = function;
		list_function(&lister);
	}
	code_label_jumps(code, &code->machine);
	disassembler_close(&lister.disassembler);
	return 0;
}
