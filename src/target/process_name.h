/* Finds a process by the name that a user knows it by. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * The name is the kernel's, or the file name of the program or of its first word. With
 * takes_family, processes that all descend from one of them, as a server's workers do, stand for
 * that one. Returns -1 if there is no such process, or more than one.
 */
pid_t process_find(const char *name, bool takes_family, struct error *err);
