/* One open ELF file: its identity, its sections, and where its bytes are loaded. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "symbols/mapping.h"

struct elf_file {
	int fd;
	Elf *elf;
	GElf_Ehdr header;
	struct build_id build_id;
	struct stat status;
	VEC(GElf_Phdr) segments; /* the loadable ones */
};

/* Takes over fd. Returns NULL if fd is negative or not an ELF file. */
struct elf_file *elf_file_adopt(int fd);
void elf_file_close(struct elf_file *file);

/* False once the file has been overwritten in place, after which it must not be read. */
bool elf_file_is_intact(const struct elf_file *file);

/* Returns NULL unless the file has the section and its content. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/* Convert between addresses as linked and offsets. False if the file has no such byte. */
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);

/* Reads the bytes at an address as linked. */
bool elf_file_read(const struct elf_file *file, uint64_t address, void *data, size_t size_bytes);

/* The size of the function that begins at address according to the unwind tables, or 0. */
uint64_t elf_file_function_size(const struct elf_file *file, uint64_t address);
/* The same for the function that holds address, whose beginning it stores. */
uint64_t elf_file_function_around(const struct elf_file *file, uint64_t address, uint64_t *start);
