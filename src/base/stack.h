/* Call stacks with their names resolved, and the flat form that they are stored in. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/dict.h"

/* No string is NULL; one that is not known is empty. */
struct frame {
	const char *function; /* readable and never empty: "[libfoo.so]" or "[unknown]" at worst */
	const char *object;   /* the base name of the binary, or "kernel" or a module's name */
	const char *file;
	uint32_t line;
	bool is_inlined;
	uint32_t pending_id; /* if not 0, the function is a placeholder that may be named later */
};

enum { MAX_PENDING_ID = (1 << 30) - 1 };

struct stack {
	const struct frame *frames; /* innermost first */
	size_t depth;
};

/* Appends a frame to a flat stack. */
void stack_pack_frame(struct bytes *packed, const struct frame *frame);

/* Holds one copy of each distinct stack, so that equal stacks are equal pointers. */
struct stack_pool {
	struct dict stacks;
	struct map pending; /* the frames with each pending_id */
	struct dict late_names;
};

/* The stack lives as long as the pool. A malformed tail is dropped. */
const struct stack *stack_pool_unpack(struct stack_pool *pool, const void *packed,
				      size_t size_bytes);
const struct stack *stack_pool_copy(struct stack_pool *pool, const struct stack *stack);
/* Gives its name to every frame so far that has this pending_id. */
void stack_pool_name(struct stack_pool *pool, uint32_t pending_id, const char *function);
void stack_pool_free(struct stack_pool *pool);

/* Whether it is a function written in Python. */
bool frame_is_python(const struct frame *frame);

/* The application's innermost function, or else the best of a library's, or NULL: see own_code.c.
 */
const char *stack_caller(const struct stack *stack);
/* The index of that function's frame, or 0. */
size_t stack_own_depth(const struct stack *stack);
/* The application's outermost function, or NULL. In a library's pool of threads, that is the job.
 */
const char *stack_entry(const struct stack *stack);
