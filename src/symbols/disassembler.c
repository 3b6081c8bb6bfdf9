#include "symbols/disassembler.h"

#include <elf.h>

#include "base/library.h"

#define QUOTED(text) #text
#define LIBRARY_NAME(version) "libcapstone.so." QUOTED(version)

int disassembler_open(struct disassembler *disassembler, unsigned machine, struct error *err)
{
	cs_arch arch = machine == EM_AARCH64 ? CS_ARCH_ARM64 : CS_ARCH_X86;
	cs_mode mode = machine == EM_X86_64 ? CS_MODE_64 : machine == EM_386 ? CS_MODE_32 : 0;

	*disassembler = (struct disassembler){0};
	if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
		return error_set(err, "cannot read code for ELF machine %u", machine);
	void *library = library_open(LIBRARY_NAME(CS_API_MAJOR), err);

	if (!library)
		return error_hint(err, "install the package that has " LIBRARY_NAME(CS_API_MAJOR));
	disassembler->library = library;
	disassembler->decode = LIBRARY_FUNCTION(library, cs_disasm_iter);
	disassembler->set_option = LIBRARY_FUNCTION(library, cs_option);
	if (LIBRARY_FUNCTION(library, cs_open)(arch, mode, &disassembler->handle) == CS_ERR_OK)
		disassembler->instruction =
			LIBRARY_FUNCTION(library, cs_malloc)(disassembler->handle);
	if (disassembler->instruction)
		return 0;
	disassembler_close(disassembler);
	return error_set(err, "this build of capstone cannot read code for ELF machine %u",
			 machine);
}

const cs_insn *disassembler_read(struct disassembler *disassembler, const uint8_t *code,
				 size_t size_bytes, uint64_t address)
{
	bool is_known = disassembler->decode(disassembler->handle, &code, &size_bytes, &address,
					     disassembler->instruction);

	return is_known ? disassembler->instruction : NULL;
}

void disassembler_close(struct disassembler *disassembler)
{
	if (disassembler->instruction)
		LIBRARY_FUNCTION(disassembler->library, cs_free)(disassembler->instruction, 1);
	if (disassembler->handle)
		LIBRARY_FUNCTION(disassembler->library, cs_close)(&disassembler->handle);
	*disassembler = (struct disassembler){0};
}
