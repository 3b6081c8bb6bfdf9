/* One frame of a stack: its names, and its line of output in each stack mode. */
#pragma once

#include "script/runtime/runtime.h"

struct named_frame {
	uint64_t address;
	uint64_t offset; /* in the function */
	char *function;	 /* NULL if it is not known */
	/* The rest is for user code alone. */
	char *object;
	const struct stack *source; /* the inlined calls, then the function; or NULL */
	struct build_id build_id;
	uint64_t file_offset;
};

/* Fills in all but the address. */
void frame_name_user(struct runtime *runtime, pid_t pid, struct named_frame *frame,
		     bool is_return_address);
void frame_release(void *frame);

void frame_append(struct bytes *out, const struct named_frame *frame, enum stack_mode mode);
void frame_append_function(struct bytes *out, const struct named_frame *frame, bool has_offset);
/* A frame of Python, Java or JavaScript, which has a place in the source instead of an address. */
void frame_append_interpreted(struct bytes *out, const struct frame *frame, enum stack_mode mode);
