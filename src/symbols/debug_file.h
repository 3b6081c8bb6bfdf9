/* Finds the file that holds the symbols and debug information stripped from a binary. */
#pragma once

#include "symbols/elf_file.h"

/*
 * Looks by build id and by .gnu_debuglink, in the root of process pid (unless 0) and in hookline's
 * own. path is the binary's. Returns NULL if there is no file that matches.
 */
struct elf_file *debug_file_find(const struct elf_file *file, const char *path, pid_t pid);
