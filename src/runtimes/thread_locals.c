#include "runtimes/thread_locals.h"

/* In glibc. The thread's vector has an entry for each module, and its length before the first. */
enum { THREAD_VECTOR = 8, VECTOR_ENTRY_BYTES = 16 };

/* A relocation without a symbol asks for the number of the library itself. */
static uint64_t find_module_slot(const struct elf_file *file)
{
	GElf_Shdr header;
	GElf_Rela relocation;
	Elf_Scn *section = elf_file_section(file, ".rela.dyn", &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
		if (relocation.r_info == GELF_R_INFO(0, R_X86_64_DTPMOD64))
			return relocation.r_offset;
	return 0;
}

struct tls_layout tls_layout_of(const struct elf_file *file)
{
	struct tls_layout layout = {.module_slot = find_module_slot(file)};
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_TLS && segment.p_align)
			layout.block_bytes =
				segment.p_memsz +
				(-(segment.p_vaddr + segment.p_memsz) & (segment.p_align - 1));
	return layout;
}

static uint64_t word_at(struct runtime_process *process, uint64_t address)
{
	uint64_t word;

	return runtime_read(process, address, &word, sizeof(word)) ? word : 0;
}

uint64_t tls_block(struct runtime_process *process, const struct tls_layout *layout,
		   uint64_t thread_pointer)
{
	if (!layout->module_slot)
		return thread_pointer - layout->block_bytes;
	uint64_t module = word_at(process, layout->module_slot + process->bias);
	uint64_t vector = word_at(process, thread_pointer + THREAD_VECTOR);

	if (!module || module > word_at(process, vector - VECTOR_ENTRY_BYTES))
		return 0;
	uint64_t block = word_at(process, vector + module * VECTOR_ENTRY_BYTES);

	return block == UINT64_MAX ? 0 : block;
}
