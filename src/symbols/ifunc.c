#include "symbols/ifunc.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "base/units.h"

enum { MAX_RESOLVER_BYTES = 1024 };

/* If hookline itself uses the library, as it does libc, the loader knows this CPU's choice. */
static bool ask_loader(const struct elf_file *file, const char *name, uint64_t *address)
{
	void *chosen = dlsym(RTLD_DEFAULT, name);
	struct link_map *library;
	struct stat status;
	Dl_info info;

	if (!chosen || !dladdr1(chosen, &info, (void **)&library, RTLD_DL_LINKMAP) ||
	    stat(library->l_name, &status) != 0 || status.st_ino != file->status.st_ino ||
	    status.st_dev != file->status.st_dev)
		return false;
	*address = (uintptr_t)chosen - library->l_addr;
	return true;
}

/* The address that "lea rel32(%rip), REGISTER" at this place loads, or 0. */
static uint64_t x86_reference(const uint8_t *code, size_t at, size_t size_bytes, uint64_t start)
{
	enum { LEA_BYTES = 7 };
	int32_t distance;

	if (at + LEA_BYTES > size_bytes || (code[at] & 0xfb) != 0x48 || code[at + 1] != 0x8d ||
	    (code[at + 2] & 0xc7) != 0x05)
		return 0;
	memcpy(&distance, code + at + 3, sizeof(distance));
	return start + at + LEA_BYTES + distance;
}

/* The address that an "adrp" at this place and the next "add" to its register form, or 0. */
static uint64_t arm64_reference(const uint8_t *code, size_t at, size_t size_bytes, uint64_t start)
{
	uint32_t adrp;
	uint32_t add;

	if (at % sizeof(adrp) || at + sizeof(adrp) > size_bytes)
		return 0;
	memcpy(&adrp, code + at, sizeof(adrp));
	if ((adrp & 0x9f000000) != 0x90000000)
		return 0;
	int64_t pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;

	for (size_t next = at + sizeof(adrp); next + sizeof(add) <= size_bytes;
	     next += sizeof(add)) {
		memcpy(&add, code + next, sizeof(add));
		if ((add & 0xffc00000) == 0x91000000 && (add >> 5 & 31) == (adrp & 31))
			return ((start + at) & ~UINT64_C(0xfff)) + pages * 4096 +
			       (add >> 10 & 0xfff);
	}
	return 0;
}

size_t ifunc_resolve(struct binary *binary, const struct symbol *ifunc,
		     uint64_t addresses[IFUNC_MAX_CHOICES])
{
	const struct elf_file *file = binary->file;
	size_t size_bytes = min_u64(ifunc->size_bytes, MAX_RESOLVER_BYTES);
	uint8_t code[MAX_RESOLVER_BYTES];
	size_t count = 0;

	if (ask_loader(file, ifunc->name, addresses))
		return 1;
	if (!elf_file_read(file, ifunc->address, code, size_bytes))
		return 0;
	/* Otherwise take each function whose address the resolver loads. Only one of them runs. */
	for (size_t at = 0; at < size_bytes && count < IFUNC_MAX_CHOICES; at++) {
		uint64_t address = file->header.e_machine == EM_AARCH64
					   ? arm64_reference(code, at, size_bytes, ifunc->address)
					   : x86_reference(code, at, size_bytes, ifunc->address);
		const struct symbol *symbol = symtab_at(binary_symtab(binary), address);

		if (symbol ? symbol->address == address && symbol->kind == SYMBOL_FUNCTION
			   : address && elf_file_function_size(file, address))
			addresses[count++] = address;
	}
	return count;
}
