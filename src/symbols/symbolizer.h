/*
 * Names the addresses of user processes. Tell it of mappings, forks, execs and exits in the order
 * that they happened. It opens each file at once and holds it, so names survive the process's exit
 * and the file's replacement. Symbols are read on first use. One thread at a time may use it.
 */
#pragma once

#include "base/stack.h"
#include "symbols/cfi.h"
#include "symbols/mapping.h"
#include "symbols/unnamed.h"

struct binary;
struct symbolizer;

/* Only if downloads is set does it ask the servers in DEBUGINFOD_URLS for debug files. */
struct symbolizer *symbolizer_create(bool downloads) NEVER_NULL;
void symbolizer_destroy(struct symbolizer *symbolizer);

/* It takes the place of whatever it overlaps. */
void symbolizer_map(struct symbolizer *symbolizer, pid_t pid, const struct mapping *mapping);
void symbolizer_unmap(struct symbolizer *symbolizer, pid_t pid, uint64_t start, uint64_t end);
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

/* From now on symbolizer_pack() leaves its work to this function. */
void symbolizer_pack_by(struct symbolizer *symbolizer,
			void (*pack)(void *context, pid_t pid, uint64_t address,
				     struct bytes *packed),
			void *context);
/* What symbolizer_pack() does when it has no such function. */
void symbolizer_pack_named(struct symbolizer *symbolizer, pid_t pid, uint64_t address,
			   struct bytes *packed);

/* Tells of the names that perf maps and downloads have since given to frames with a pending_id. */
void symbolizer_name_pending(struct symbolizer *symbolizer, const struct late_name_sink *sink);
/* Waits for the downloads that have begun. From now on each new one is waited for too. */
void symbolizer_finish_downloads(struct symbolizer *symbolizer);

/* The readable name of the function at an address, for the caller to free, or NULL. */
char *symbolizer_name(struct symbolizer *symbolizer, pid_t pid, uint64_t address, uint64_t *offset);

/* The global variable that holds an address, as "name" or "name+8", for the caller to free, or
 * NULL. */
char *symbolizer_variable(struct symbolizer *symbolizer, pid_t pid, uint64_t address);

/* The base name of the file that is mapped at an address, or "unknown". */
const char *symbolizer_file(struct symbolizer *symbolizer, pid_t pid, uint64_t address);

/* The binary that is mapped at an address, or NULL. bias is what loading added to its addresses. */
struct binary *symbolizer_binary(struct symbolizer *symbolizer, pid_t pid, uint64_t address,
				 uint64_t *bias);

/* As object_rule(). NULL if no code is mapped there. */
const struct cfi_rule *symbolizer_rule(struct symbolizer *symbolizer, pid_t pid, uint64_t address,
				       bool is_in_call);

/* The names of the files that held code in a stack but could not be opened, in turn, then NULL. */
const char *symbolizer_missing_file(const struct symbolizer *symbolizer, size_t index);
/* The name of a file that left a frame without a name, which a download might have given, or NULL.
 */
const char *symbolizer_stripped_file(const struct symbolizer *symbolizer);
