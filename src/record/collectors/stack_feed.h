/* The thread that empties the ring of stack copies into the merge, as EVENT_RAW_STACK. */
#pragma once

#include "bpf/shared_stacks.h"
#include "record/programs.h"
#include "trace/merge.h"

struct stack_feed;

/* Before loading. */
void stack_feed_size_maps(struct programs *programs, unsigned cpu_count);

/* After loading. The lane's promise is the feed's to make. */
struct stack_feed *stack_feed_start(struct programs *programs, unsigned cpu_count,
				    struct lane *lane, struct error *err);
/* Pushes what is left, and promises everything. */
void stack_feed_finish(struct stack_feed *feed);
void stack_feed_destroy(struct stack_feed *feed);

/* The arrays that are shared with the kernel side. */
struct stack_scratch *stack_feed_scratch(const struct stack_feed *feed);
struct pattern_table *stack_feed_patterns(const struct stack_feed *feed);

/* An event that points to the stack. */
struct event raw_stack_event(const struct raw_stack *stack);
