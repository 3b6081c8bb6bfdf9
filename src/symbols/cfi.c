#include "symbols/cfi.h"

#include <dwarf.h>
#include <stdlib.h>

static bool set_base(struct cfi_value *value, Dwarf_Word base, Dwarf_Word offset)
{
	*value = (struct cfi_value){.base = (uint8_t)base, .offset = (int32_t)offset};
	return base < UNWIND_REGISTERS;
}

/* Folds an expression of the form (register + offset), loaded or not, plus an addend. */
static bool fold(const Dwarf_Op *ops, size_t count, struct cfi_value *value, int32_t *addend)
{
	bool has_base = false;

	*addend = 0;
	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom == DW_OP_call_frame_cfa) {
			*value = (struct cfi_value){.base = CFI_BASE_CFA};
			has_base = true;
		} else if (op->atom == DW_OP_bregx) {
			has_base = set_base(value, op->number, op->number2);
		} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
			has_base = set_base(value, op->atom - DW_OP_breg0, op->number);
		} else if (has_base && op->atom == DW_OP_plus_uconst) {
			int32_t *sum = value->is_loaded ? addend : &value->offset;

			*sum = (int32_t)((Dwarf_Word)*sum + op->number);
		} else if (has_base && op->atom == DW_OP_deref && !value->is_loaded) {
			value->is_loaded = true;
		} else {
			return false;
		}
	}
	return has_base;
}

/* x86's PLT has one expression for all its 16-byte entries, each of which pushes a word midway. */
static bool fold_plt(const Dwarf_Op *ops, size_t count, uint64_t address, struct cfi_rule *rule)
{
	if (count != 9 || ops[2].atom != DW_OP_lit15 || ops[5].atom != DW_OP_ge ||
	    !fold(ops, 1, &rule->cfa, &rule->cfa_addend))
		return false;
	if ((int)(address & 15) >= ops[4].atom - DW_OP_lit0)
		rule->cfa.offset *= 2;
	return true;
}

/* A register's expression gives the address where it is saved, unless it says otherwise. */
static bool fold_register(const Dwarf_Op *ops, size_t count, struct cfi_value *value)
{
	int32_t addend;

	if (ops[0].atom == DW_OP_regx)
		return set_base(value, ops[0].number, 0);
	if (ops[count - 1].atom == DW_OP_stack_value)
		return fold(ops, count - 1, value, &addend) && !addend;
	if (!fold(ops, count, value, &addend) || value->is_loaded)
		return false;
	value->is_loaded = true;
	return true;
}

static enum cfi_kind read_frame(Dwarf_Frame *frame, uint64_t address, struct cfi_rule *rule)
{
	bool is_signal;
	int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	Dwarf_Op scratch[3];
	Dwarf_Op *ops;
	size_t count;

	if (return_register < 0 || return_register >= UNWIND_REGISTERS ||
	    dwarf_frame_cfa(frame, &ops, &count) != 0 ||
	    !(fold(ops, count, &rule->cfa, &rule->cfa_addend) ||
	      fold_plt(ops, count, address, rule)))
		return CFI_UNKNOWN;
	rule->return_register = (uint8_t)return_register;
	/* The return address is the highest of them, and must not be the one left out. */
	for (int number = return_register; number >= 0 && rule->saved_count < CFI_MAX_SAVED;
	     number--) {
		struct cfi_value *value = &rule->saved[rule->saved_count];

		if (dwarf_frame_register(frame, number, scratch, &ops, &count) != 0)
			return CFI_UNKNOWN;
		if (!count && ops && number == return_register)
			return CFI_OUTERMOST;
		if (count && fold_register(ops, count, value)) {
			value->target = (uint8_t)number;
			rule->saved_count++;
		}
	}
	return is_signal ? CFI_SIGNAL : CFI_CALL;
}

void cfi_find_rule(Dwarf_CFI *cfi, uint64_t address, struct cfi_rule *rule)
{
	Dwarf_Frame *frame;

	*rule = (struct cfi_rule){.kind = CFI_UNKNOWN};
	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
		return;
	rule->kind = read_frame(frame, address, rule);
	free(frame);
}
