#include "symbols/linkage.h"

bool linkage_is_stub(const struct binary *binary, uint64_t address)
{
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_COUNT(sections); i++)
		if (elf_file_section(binary->file, sections[i], &header) &&
		    address - header.sh_addr < header.sh_size)
			return true;
	return false;
}

static const char *dynamic_symbol(const struct elf_file *file, uint64_t index)
{
	GElf_Shdr header = {0};
	Elf_Data *data = elf_getdata(elf_file_section(file, ".dynsym", &header), NULL);
	GElf_Sym symbol;

	if (!data || !gelf_getsym(data, (int)index, &symbol))
		return NULL;
	return elf_strptr(file->elf, header.sh_link, symbol.st_name);
}

/* A call to one of the binary's own IFUNCs names only the resolver's address. */
static const char *ifunc_at(struct binary *binary, uint64_t address)
{
	const char *name = NULL;

	vec_for_each(symbol, &binary_symtab(binary)->symbols)
		if (symbol->address == address && symbol->kind == SYMBOL_IFUNC && !name)
			name = symbol->name;
	return name;
}

const char *linkage_symbol(struct binary *binary, uint64_t slot)
{
	static const char *const sections[] = {".rela.plt", ".rela.dyn"};

	for (size_t i = 0; i < ARRAY_COUNT(sections); i++) {
		GElf_Shdr header;
		Elf_Data *data =
			elf_getdata(elf_file_section(binary->file, sections[i], &header), NULL);
		GElf_Rela entry;

		for (int n = 0; data && gelf_getrela(data, n, &entry); n++)
			if (entry.r_offset == slot)
				return GELF_R_SYM(entry.r_info)
					       ? dynamic_symbol(binary->file,
								GELF_R_SYM(entry.r_info))
					       : ifunc_at(binary, entry.r_addend);
	}
	return NULL;
}

void linkage_libraries(const struct binary *binary, struct strings *names)
{
	GElf_Shdr header = {0};
	Elf_Data *data = elf_getdata(elf_file_section(binary->file, ".dynamic", &header), NULL);
	GElf_Dyn entry;

	for (int n = 0; data && gelf_getdyn(data, n, &entry); n++) {
		const char *name =
			entry.d_tag == DT_NEEDED
				? elf_strptr(binary->file->elf, header.sh_link, entry.d_un.d_val)
				: NULL;

		if (name)
			strings_add(names, "%s", name);
	}
}
