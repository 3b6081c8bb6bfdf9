/*
 * Names the addresses of user processes. Tell it of mappings, forks, execs and exits in the order
 * that they happened. It opens each file at once and holds it, so names survive the process's exit
 * and the file's replacement. Symbols are read on first use. One thread at a time may use it.
 */
#pragma once

#include "base/stack.h"
#include "symbols/cfi.h"
#include "symbols/mapping.h"

struct symbolizer;

struct symbolizer *symbolizer_create(void) NEVER_NULL;
void symbolizer_destroy(struct symbolizer *symbolizer);

/* It takes the place of whatever it overlaps. */
void symbolizer_map(struct symbolizer *symbolizer, pid_t pid, const struct mapping *mapping);
/* Fills the gaps with what /proc says now. An address in a gap does so too, every so often. */
void symbolizer_read_process(struct symbolizer *symbolizer, pid_t pid);
void symbolizer_fork(struct symbolizer *symbolizer, pid_t parent, pid_t child);
/* The mappings of the new program must follow. */
void symbolizer_exec(struct symbolizer *symbolizer, pid_t pid);
/* For an exit, once no more of its addresses are to be named. */
void symbolizer_forget(struct symbolizer *symbolizer, pid_t pid);

/*
 * Appends the frames of an address to a packed stack (see base/stack.h): inlined calls, then the
 * function, with a placeholder at worst. Subtract 1 from a return address first.
 */
void symbolizer_pack(struct symbolizer *symbolizer, pid_t pid, uint64_t address,
		     struct bytes *packed);

/* The readable name of the function at an address, for the caller to free, or NULL. */
char *symbolizer_name(struct symbolizer *symbolizer, pid_t pid, uint64_t address, uint64_t *offset);

/* The base name of the file that is mapped at an address, or "unknown". */
const char *symbolizer_file(struct symbolizer *symbolizer, pid_t pid, uint64_t address);

/* How to find the caller of the code at an address. NULL if no code is mapped there. */
const struct cfi_rule *symbolizer_rule(struct symbolizer *symbolizer, pid_t pid, uint64_t address);

/* The names of the files that held code in a stack but could not be opened, in turn, then NULL. */
const char *symbolizer_missing_file(const struct symbolizer *symbolizer, size_t index);
