/* Capstone, loaded on first use: relocating its tables would slow the start of every command. */
#pragma once

/* From version 5, Capstone has an enum of the same name as Linux's struct bpf_insn. */
#define bpf_insn capstone_bpf_insn
#include <capstone/capstone.h>
#undef bpf_insn

#include "base/error.h"

struct disassembler {
	void *library;
	csh handle;
	cs_insn *instruction; /* the one that was decoded last */
	__typeof__(cs_disasm_iter) *decode;
	__typeof__(cs_option) *set_option;
};

/* machine is an ELF machine: EM_X86_64, EM_386 or EM_AARCH64. */
int disassembler_open(struct disassembler *disassembler, unsigned machine, struct error *err);
/* Returns NULL for bytes that it does not know. The instruction lasts until the next call. */
const cs_insn *disassembler_read(struct disassembler *disassembler, const uint8_t *code,
				 size_t size_bytes, uint64_t address);
/* It may be zeroed, or have failed to open. */
void disassembler_close(struct disassembler *disassembler);
