/* Where a thread of an x86-64 process has a binary's thread-local variables. */
#pragma once

#include "runtimes/runtime.h"

struct tls_layout {
	uint64_t module_slot; /* of a library: where the loader puts its number, as linked */
	uint64_t block_bytes; /* of a program: how far below the thread pointer its variables begin
			       */
};

struct tls_layout tls_layout_of(const struct elf_file *file);
/* Returns 0 if the thread has not used them yet. */
uint64_t tls_block(struct runtime_process *process, const struct tls_layout *layout,
		   uint64_t thread_pointer);
