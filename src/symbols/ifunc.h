/* Finds the code behind an IFUNC, whose own address is that of a resolver which runs just once. */
#pragma once

#include "symbols/binary.h"

enum { IFUNC_MAX_CHOICES = 16 };

/* Fills in addresses as linked, and returns how many. It runs no code from the binary's file. */
size_t ifunc_resolve(struct binary *binary, const struct symbol *ifunc,
		     uint64_t addresses[IFUNC_MAX_CHOICES]);
