/* Where a jump through the global offset table leads, worked out from the files alone. */
#pragma once

#include "symbols/binary.h"

/* Whether the address lies in a table of stubs that make such jumps. */
bool linkage_is_stub(const struct binary *binary, uint64_t address);

/* The symbol whose address the loader puts into the slot, or NULL. It lasts as the binary does. */
const char *linkage_symbol(struct binary *binary, uint64_t slot);

/* Appends the names of the libraries that the binary needs, in the loader's order. */
void linkage_libraries(const struct binary *binary, struct strings *names);
