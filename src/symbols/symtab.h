/* The functions and variables of a binary, sorted by address. A zeroed table is empty. */
#pragma once

#include "base/dict.h"
#include "symbols/elf_file.h"

enum symbol_kind { SYMBOL_FUNCTION, SYMBOL_IFUNC, SYMBOL_DATA };

struct symbol {
	uint64_t address; /* as linked */
	uint64_t size_bytes;
	const char *name; /* mangled, without a version; it lasts as long as the file and table */
	enum symbol_kind kind;
	bool is_local;
};

struct symtab {
	VEC(struct symbol) symbols; /* of those at one address, the best known name is first */
	struct dict names;
};

/* Adds the file's .symtab and .dynsym, or if it is a stripped Go program the runtime's table. */
void symtab_add(struct symtab *table, const struct elf_file *file);
/* The function or variable that holds the address, or NULL. */
const struct symbol *symtab_at(const struct symtab *table, uint64_t address);
void symtab_free(struct symtab *table);
