#include "base/stack.h"

#include <string.h>

#define INLINED_BIT 0x80000000U

void stack_pack_frame(struct bytes *packed, const struct frame *frame)
{
	uint32_t line = (frame->line & ~INLINED_BIT) | (frame->is_inlined ? INLINED_BIT : 0);

	bytes_add(packed, &line, sizeof(line));
	bytes_add(packed, frame->function, strlen(frame->function) + 1);
	bytes_add(packed, frame->object, strlen(frame->object) + 1);
	bytes_add(packed, frame->file, strlen(frame->file) + 1);
}

/* Returns what follows the frame, or NULL if it is not whole. */
static const char *unpack_frame(const char *at, const char *end, struct frame *frame)
{
	const char **texts[] = {&frame->function, &frame->object, &frame->file};
	uint32_t line;

	if ((size_t)(end - at) < sizeof(line))
		return NULL;
	memcpy(&line, at, sizeof(line));
	at += sizeof(line);
	frame->line = line & ~INLINED_BIT;
	frame->is_inlined = line & INLINED_BIT;
	for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
		*texts[i] = at;
		at = memchr(at, '\0', (size_t)(end - at));
		if (!at)
			return NULL;
		at++;
	}
	return at;
}

const struct stack *stack_pool_unpack(struct stack_pool *pool, const void *packed,
				      size_t size_bytes)
{
	size_t known = pool->stacks.entries.count;
	struct dict_entry *entry =
		dict_ensure(&pool->stacks, packed, size_bytes, sizeof(struct stack));
	struct stack *stack = entry->value;

	if (entry->index == known) {
		VEC(struct frame) frames = {0};
		struct frame frame;

		for (const char *at = entry->key;
		     (at = unpack_frame(at, entry->key + size_bytes, &frame));)
			vec_push(&frames, frame);
		*stack = (struct stack){frames.items, frames.count};
	}
	return stack;
}

const struct stack *stack_pool_copy(struct stack_pool *pool, const struct stack *stack)
{
	struct bytes packed = {0};

	for (size_t i = 0; i < stack->depth; i++)
		stack_pack_frame(&packed, &stack->frames[i]);
	const struct stack *copy = stack_pool_unpack(pool, packed.items, packed.count);

	vec_free(&packed);
	return copy;
}

static void release_stack(void *stack)
{
	free((void *)((struct stack *)stack)->frames);
}

void stack_pool_free(struct stack_pool *pool)
{
	dict_free(&pool->stacks, release_stack);
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
			return true;
	return false;
}

static bool is_own(const struct frame *frame)
{
	static const char *const objects[] = {"libc.so", "libc-", "libpthread", "ld-",	"libstdc++",
					      "libstd-", "[vdso", "linux-vdso", "vdso", NULL};
	static const char *const functions[] = {
		"[",	    "__",	"_start",   "pthread_", "std::",       "<std::",
		"core::",   "<core::",	"alloc::",  "<alloc::", "parking_lot", "<parking_lot",
		"lock_api", "runtime.", "runtime/", "syscall.", "internal/",   NULL};

	return !starts_with_any(frame->object, objects) &&
	       !starts_with_any(frame->function, functions);
}

size_t stack_own_depth(const struct stack *stack)
{
	for (size_t depth = 0; depth < stack->depth; depth++)
		if (is_own(&stack->frames[depth]))
			return depth;
	return 0;
}

const char *stack_caller(const struct stack *stack)
{
	const struct frame *frame =
		stack && stack->depth ? &stack->frames[stack_own_depth(stack)] : NULL;

	return frame && is_own(frame) ? frame->function : NULL;
}
