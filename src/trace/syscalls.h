/* The names and roles of syscalls, by architecture and id (see SYSCALL_COMPAT). */
#pragma once

#include "base/units.h"
#include "trace/event.h"

/* Returns NULL for a number that has no syscall. */
const char *syscall_name(enum architecture architecture, unsigned id);
/* The name, or "syscall_N". */
struct label syscall_label(enum architecture architecture, unsigned id);
/* Returns the id in the native or the 32-bit table, or -1. */
int syscall_find(enum architecture architecture, const char *name, bool is_compat);

/* Fills in the enum syscall_role of every id. */
void syscall_roles(enum architecture architecture, uint8_t roles[SYSCALL_IDS]);

/* The kernel's private codes for a call that a signal interrupted. No program sees them. */
static inline bool syscall_is_restart(int64_t result)
{
	return result >= -516 && result <= -512;
}
