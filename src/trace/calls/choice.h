/* Picks syscalls as strace's -e does: "openat,close", "trace=%file", "!futex", "epoll_*". */
#pragma once

#include "base/vec.h"
#include "trace/calls/call.h"
#include "trace/event.h"

/* Fills in is_chosen for every id. With no expression, all are chosen. */
int calls_choose(const struct strings *expressions, enum architecture architecture,
		 bool is_chosen[SYSCALL_IDS], struct error *err);

struct call_abi call_abi_of(enum architecture architecture, unsigned id);
/* As call_forms(), for a syscall id. */
const struct call_form *call_forms_of(enum architecture architecture, unsigned id);
