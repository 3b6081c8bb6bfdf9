/* The helper that a program called, where a stack shows only the functions behind it. */
#pragma once

#include "prog/profile/code_map.h"

/* Where the call before a return address leads, or 0 if its instruction does not tell. */
uint64_t helper_called_before(const struct region *region, uint64_t return_address);

/* The name that a program knows the function by, which the verifier put in a helper's place. */
const char *helper_replaced_by(const char *function);
