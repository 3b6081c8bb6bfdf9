/* What the fuzz targets share. Each links with libFuzzer, or with replay.c to run old findings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size_bytes, size_t room_bytes);

/* Whether an input should meet every command, and not only the one that it chooses. */
extern bool fuzz_is_exhaustive;

/* Puts the data in a file in memory, and returns its path, which is always the same. */
const char *fuzz_file(const void *data, size_t size_bytes);

/* Runs a command of hookline's. Its words are split at spaces, and "@" stands for the path. */
void fuzz_command(const char *name, const char *words, const char *path);
