/* The names and classes of syscalls, by architecture and id (see SYSCALL_COMPAT). */
#pragma once

#include "base/units.h"
#include "trace/event.h"

/* Returns NULL for a number that has no syscall. */
const char *syscall_name(enum architecture architecture, unsigned id);
/* The name, or "syscall_N". */
struct label syscall_label(enum architecture architecture, unsigned id);
/* Returns the id in the native or the 32-bit table, or -1. */
int syscall_find(enum architecture architecture, const char *name, bool is_compat);

/* What matters about a syscall beyond its role. */
enum syscall_trait {
	SYSCALL_ACCEPTS = 1 << 0,
	SYSCALL_SETS_UP_SOCKET = 1 << 1, /* or shuts one down */
	SYSCALL_CLOSES = 1 << 2,
	SYSCALL_IS_EPOLL = 1 << 3,
	SYSCALL_IS_URING = 1 << 4,
	SYSCALL_SUBMITS_AIO = 1 << 5,
	SYSCALL_REAPS_AIO = 1 << 6,
	SYSCALL_COUNTS_MESSAGES = 1 << 7, /* its result is not bytes */
	SYSCALL_FORKS = 1 << 8,
	SYSCALL_ENDS_THREAD = 1 << 9,
	SYSCALL_ENDS_PROCESS = 1 << 10,
	SYSCALL_IS_SELECT = 1 << 11,
};

struct syscall_class {
	uint8_t role;	     /* enum syscall_role */
	uint8_t socket_call; /* enum socket_call */
	uint16_t traits;     /* enum syscall_trait */
};

/* This searches by name. Where there is a model, model_syscall() is a look-up. */
struct syscall_class syscall_class_of(enum architecture architecture, unsigned id);
/* Fills in the enum syscall_role of every id. */
void syscall_roles(enum architecture architecture, uint8_t roles[SYSCALL_IDS]);

/* The kernel's private codes for a call that a signal interrupted. No program sees them. */
static inline bool syscall_is_restart(int64_t result)
{
	return result >= -516 && result <= -512;
}
