#include "symbols/branches.h"

#include <elf.h>
#include <string.h>

#include "base/affix.h"
#include "base/units.h"

#define MAX_FUNCTION_BYTES (16 * MIB)

enum { X86_MAX_BYTES = 15, X86_LOCK = 0xf0, ARM64_BYTES = 4 };
/* What is known of each byte of the code. */
enum { IS_START = 1, IS_TARGET = 2 };

/* The length of an operand: its ModRM byte, index byte and displacement. */
static size_t operand_bytes(const uint8_t *operand)
{
	unsigned mode = operand[0] >> 6;
	bool has_index = mode != 3 && (operand[0] & 7) == 4;
	unsigned base = operand[has_index] & 7;

	return 1 + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/* The length from the opcode on, for opcode map 1 (0f), 2 (0f38) or 3 (0f3a). */
static size_t mapped_bytes(const uint8_t *opcode, unsigned map)
{
	bool has_immediate =
		map == 3 || (map == 1 && ((*opcode & 0xfc) == 0x70 || *opcode == 0xc2 ||
					  (*opcode >= 0xc4 && *opcode <= 0xc6)));

	if (map == 1 && *opcode == 0x77) /* vzeroupper */
		return 1;
	return 1 + operand_bytes(opcode + 1) + has_immediate;
}

/* Capstone 4 lacks or misreads much of AVX-512, which libc is full of. None of it branches. */
static size_t vector_bytes(const uint8_t *code, unsigned machine)
{
	if (machine == EM_386 && code[1] >> 6 != 3)
		return 0;
	if (code[0] == 0xc5)
		return 2 + mapped_bytes(code + 2, 1);
	if (code[0] == 0xc4)
		return 3 + mapped_bytes(code + 3, code[1] & 0x1f);
	return code[0] == 0x62 ? 4 + mapped_bytes(code + 4, code[1] & 7) : 0;
}

/* The same for the groups that have grown since: shadow stacks, protection keys, newer ciphers. */
static size_t newer_bytes(const uint8_t *code)
{
	size_t at = code[0] == 0x66 || code[0] == 0xf2 || code[0] == 0xf3;

	at += (code[at] & 0xf0) == 0x40;
	if (code[at++] != 0x0f)
		return 0;
	if (code[at] == 0x38 || code[at] == 0x3a)
		return at + 1 + mapped_bytes(code + at + 1, code[at] == 0x38 ? 2 : 3);
	bool is_group =
		code[at] == 0x01 || code[at] == 0x1e || code[at] == 0xae || code[at] == 0xc7;

	return is_group ? at + mapped_bytes(code + at, 1) : 0;
}

static void classify_x86(const cs_insn *instruction, unsigned machine, struct branch *branch)
{
	enum { SLOT_JUMP_BYTES = 6 };
	const char *space = strrchr(instruction->mnemonic, ' ');
	const char *name = space ? space + 1 : instruction->mnemonic; /* as in "bnd jmp" */
	char *end;
	int32_t distance;

	if (instruction->id == X86_INS_RET)
		branch->kind = BRANCH_RETURN;
	if (name[0] != 'j')
		return;
	branch->target = strtoull(instruction->op_str, &end, 0);
	branch->kind = *end ? BRANCH_COMPUTED_JUMP : BRANCH_JUMP;
	if (machine == EM_X86_64 && instruction->size >= SLOT_JUMP_BYTES &&
	    strstr(instruction->op_str, "[rip ")) {
		memcpy(&distance, instruction->bytes + instruction->size - sizeof(distance),
		       sizeof(distance));
		branch->kind = BRANCH_SLOT_JUMP;
		branch->target = instruction->address + instruction->size + distance;
	}
}

/* These return the instruction's length, or 0. */
static size_t read_x86(struct disassembler *disassembler, const struct code *code, size_t at,
		       struct branch *branch)
{
	uint8_t padded[X86_MAX_BYTES + 1] = {0};

	memcpy(padded, code->bytes + at, min_u64(code->size_bytes - at, X86_MAX_BYTES));
	size_t length = vector_bytes(padded, code->machine);
	const cs_insn *instruction =
		length ? NULL
		       : disassembler_read(disassembler, padded, X86_MAX_BYTES, branch->address);

	if (!instruction)
		return length ? length : newer_bytes(padded);
	classify_x86(instruction, code->machine, branch);
	return instruction->size;
}

static int64_t signed_field(uint32_t word, unsigned shift, unsigned bits)
{
	return (int32_t)(word >> shift << (32 - bits)) >> (32 - bits);
}

/* A PLT entry is "adrp x16", "ldr x17, [x16, #offset]", "add x16" and "br x17". */
static bool find_arm64_slot(const struct code *code, size_t at, uint64_t *slot)
{
	uint32_t words[3];

	if (at < sizeof(words))
		return false;
	at -= sizeof(words);
	memcpy(words, code->bytes + at, sizeof(words));
	*slot = ((code->address + at) & ~UINT64_C(0xfff)) +
		(signed_field(words[0], 5, 19) * 4 + (words[0] >> 29 & 3)) * 4096 +
		(words[1] >> 10 & 0xfff) * 8;
	return (words[0] & 0x9f00001f) == 0x90000010 && (words[1] & 0xffc003ff) == 0xf9400211;
}

static size_t read_arm64(const struct code *code, size_t at, struct branch *branch)
{
	uint32_t word;

	if (code->size_bytes - at < sizeof(word))
		return 0;
	memcpy(&word, code->bytes + at, sizeof(word));
	bool is_far = (word & 0xfc000000) == 0x14000000;
	bool tests_bit = (word & 0x7e000000) == 0x36000000;

	if ((word & 0xfffff000) == 0xd65f0000) {
		branch->kind = BRANCH_RETURN;
	} else if ((word & 0xfefff000) == 0xd61f0000) {
		branch->kind = find_arm64_slot(code, at, &branch->target) ? BRANCH_SLOT_JUMP
									  : BRANCH_COMPUTED_JUMP;
	} else if (is_far || tests_bit || (word & 0xff000000) == 0x54000000 ||
		   (word & 0x7e000000) == 0x34000000) {
		branch->kind = BRANCH_JUMP;
		branch->target =
			branch->address +
			ARM64_BYTES * (is_far ? signed_field(word, 0, 26)
					      : signed_field(word, 5, tests_bit ? 14 : 19));
	}
	return sizeof(word);
}

/* What decides whether an instruction can be probed. */
struct x86_encoding {
	bool is_locked;
	unsigned map; /* of a VEX or EVEX instruction, and otherwise 0 */
	uint8_t opcode;
	uint8_t implied_prefix; /* 1 stands for 0x66 */
};

static struct x86_encoding x86_encoding_of(const uint8_t bytes[INSTRUCTION_MAX_BYTES])
{
	static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
	enum { EVEX_OPCODE_AT = 4 };
	struct x86_encoding encoding = {0};
	const uint8_t *code = bytes;

	while (code + EVEX_OPCODE_AT + 1 < bytes + INSTRUCTION_MAX_BYTES &&
	       memchr(prefixes, *code, sizeof(prefixes) - 1))
		encoding.is_locked |= *code++ == X86_LOCK;
	size_t opcode_at = *code == 0xc5 ? 2 : *code == 0xc4 ? 3 : *code == 0x62 ? 4 : 0;

	encoding.opcode = code[opcode_at];
	if (opcode_at) {
		encoding.map = *code == 0xc5 ? 1 : code[1] & 7;
		encoding.implied_prefix = code[*code == 0xc5 ? 1 : 2] & 3;
	}
	return encoding;
}

/*
 * The kernel refuses a locked instruction. It reads a vector one's opcode as that of a one-byte
 * instruction, and so may refuse it or take it for a jump. BMI's opcodes come to no harm that way.
 */
bool instruction_can_be_probed(const uint8_t bytes[INSTRUCTION_MAX_BYTES], unsigned machine)
{
	if (machine == EM_AARCH64)
		return true;
	struct x86_encoding encoding = x86_encoding_of(bytes);
	bool is_bmi = encoding.map >= 2 && encoding.opcode >= 0xf0 && encoding.opcode <= 0xf7;

	return !encoding.is_locked && (!encoding.map || is_bmi);
}

/* For an instruction that cannot be probed. Most vector ones write only to vectors and memory. */
static bool may_write_register(const uint8_t bytes[INSTRUCTION_MAX_BYTES])
{
	struct x86_encoding encoding = x86_encoding_of(bytes);
	uint8_t opcode = encoding.opcode;

	if (encoding.is_locked) /* xadd, cmpxchg and xchg do */
		return true;
	if (encoding.map == 1 && opcode == 0x7e) /* vmovd and vmovq */
		return encoding.implied_prefix == 1;
	if (encoding.map == 1) /* conversions to integers, masks and vpextrw */
		return opcode && strchr("\x2c\x2d\x50\x78\x79\x93\xc5\xd7", opcode);
	if (encoding.map == 3) /* extractions and string comparisons */
		return (opcode & 0xfc) == 0x14 || (opcode & 0xfc) == 0x60;
	return encoding.map != 2;
}

static bool keeps_stack_and_goes_on(const cs_insn *instruction)
{
	static const char *const prefixes[] = {"endbr", "mov", "lea", "xor", "test", "cmp"};

	for (size_t i = 0; instruction && i < ARRAY_COUNT(prefixes); i++)
		if (starts_with(instruction->mnemonic, prefixes[i]))
			return !strstr(instruction->op_str, "sp") &&
			       instruction->id != X86_INS_LEAVE;
	return false;
}

/* A push is best: the kernel emulates it, where most instructions cost a second trap. */
static void choose_x86_entry(struct branches *branches, struct disassembler *disassembler,
			     const struct code *code, const uint8_t *marks)
{
	branches->has_entry = false;
	for (size_t at = 0; at < code->size_bytes && !(marks[at] & IS_TARGET); at++) {
		uint8_t padded[INSTRUCTION_MAX_BYTES] = {0};

		if (!(marks[at] & IS_START) ||
		    (at && code->bytes[at - 1] == X86_LOCK && (marks[at - 1] & IS_START)))
			continue;
		memcpy(padded, code->bytes + at, min_u64(code->size_bytes - at, sizeof(padded)));
		if (!instruction_can_be_probed(padded, code->machine)) {
			branches->skips_register_write |=
				!branches->has_entry && may_write_register(padded);
			continue;
		}
		const cs_insn *instruction =
			disassembler_read(disassembler, code->bytes + at, code->size_bytes - at, 0);

		if (!branches->has_entry)
			branches->first_probeable = code->address + at;
		if (!branches->has_entry || (instruction && instruction->id == X86_INS_PUSH))
			branches->entry = code->address + at;
		branches->has_entry = true;
		if (!keeps_stack_and_goes_on(instruction))
			break;
	}
}

/* A call in last place is one that does not return. */
static bool x86_runs_on(struct disassembler *disassembler, const struct code *code,
			const uint8_t *marks)
{
	for (size_t at = code->size_bytes; at-- > 0;) {
		if (!(marks[at] & IS_START))
			continue;
		const cs_insn *last =
			disassembler_read(disassembler, code->bytes + at, code->size_bytes - at, 0);
		unsigned id = last ? last->id : X86_INS_INVALID;

		if (id != X86_INS_NOP)
			return id != X86_INS_RET && id != X86_INS_JMP && id != X86_INS_CALL &&
			       id != X86_INS_UD2 && id != X86_INS_INT3 && id != X86_INS_HLT;
	}
	return true;
}

bool branches_find(struct branches *branches, struct disassembler *disassembler,
		   const struct code *code)
{
	uint8_t *marks = mem_alloc(code->size_bytes + 1);
	size_t at = 0;

	for (size_t length = 1; length && at < code->size_bytes; at += length) {
		struct branch branch = {.address = code->address + at};

		length = code->machine == EM_AARCH64 ? read_arm64(code, at, &branch)
						     : read_x86(disassembler, code, at, &branch);
		marks[at] |= IS_START;
		marks[at + 1] |= code->bytes[at] == X86_LOCK; /* libc jumps over this prefix */
		uint64_t offset = branch.target - code->address;

		if (branch.kind == BRANCH_JUMP && offset && offset < code->size_bytes)
			marks[offset] |= IS_TARGET;
		else if (branch.kind != BRANCH_NONE)
			vec_push(branches, branch);
	}
	bool is_sound = at == code->size_bytes && !memchr(marks, IS_TARGET, code->size_bytes);

	branches->entry = branches->first_probeable = code->address;
	branches->has_entry = true;
	if (is_sound && code->machine != EM_AARCH64) {
		choose_x86_entry(branches, disassembler, code, marks);
		branches->runs_on = x86_runs_on(disassembler, code, marks);
	}
	free(marks);
	return is_sound;
}

bool branches_read(struct branches *branches, struct disassembler *disassembler,
		   const struct elf_file *file, uint64_t address, uint64_t size_bytes)
{
	if (!size_bytes || size_bytes > MAX_FUNCTION_BYTES)
		return false;
	uint8_t *bytes = mem_alloc(size_bytes);
	struct code code = {.bytes = bytes,
			    .size_bytes = size_bytes,
			    .address = address,
			    .machine = file->header.e_machine};
	bool is_sound = elf_file_read(file, address, bytes, size_bytes) &&
			branches_find(branches, disassembler, &code);

	free(bytes);
	return is_sound;
}
