/*
 * What each runtime's stacks and thread names mean. These rules read no process, so the model and
 * the analyses can apply them to a trace file. A runtime's are in stack_rules.c in its folder.
 */
#pragma once

#include "base/lock_type.h"
#include "base/stack.h"

struct pause_kind {
	const char *name;   /* "G1 collection" */
	const char *advice; /* NULL if that for any collector will do */
	bool is_stall;	    /* only one thread waits, as for a concurrent collector */
	bool is_assist;	    /* a stall in which the thread does the collector's work */
	bool is_routine;    /* a busy program that is healthy has many short ones */
};

extern const struct pause_kind go_stop_the_world;
extern const struct pause_kind go_mark_assist;

bool go_is_in_runtime(const struct stack *stack);
bool go_is_assisting(const struct stack *stack);
/* In an assist, or in one of the collector's own workers. */
bool go_is_collecting(const struct stack *stack);
bool go_is_allocating(const struct stack *stack);

enum hotspot_role { HOTSPOT_APPLICATION, HOTSPOT_VM_THREAD, HOTSPOT_WORKER, HOTSPOT_SERVICE };

/* What a thread of the JVM can be seen to do. */
enum hotspot_activity {
	HOTSPOT_RUNS_VM_THREAD,
	HOTSPOT_RUNS_OPERATION,
	HOTSPOT_RUNS_HANDSHAKE,
	HOTSPOT_ASKS_FOR_OPERATION,
	HOTSPOT_ASKS_FOR_HANDSHAKE,
	HOTSPOT_AWAITS_MEMORY,
	HOTSPOT_SLEEPS,
};

extern const struct pause_kind hotspot_allocation_stall;

enum hotspot_role hotspot_role_of(const char *comm);
/* The stack may be NULL. */
bool hotspot_shows(const struct stack *stack, enum hotspot_activity activity);
/* trigger is the stack that asked for the safepoint, or NULL. */
const struct pause_kind *hotspot_pause_kind(const struct stack *trigger, bool has_used_workers);
/* False unless the stack waits in the JVM. The JVM's own locks have no type. */
bool hotspot_find_lock(const struct stack *stack, enum lock_type *type);

extern const struct pause_kind python_collection;

enum lock_type python_lock_type(const struct stack *stack);
/* The outermost module that is being imported, or NULL. The caller frees it. */
char *python_imported_module(const struct stack *stack);

bool v8_has_frame(const struct stack *stack);
bool v8_is_housekeeping(const struct stack *stack);
/* The collection that a stack is in, or NULL. */
const struct pause_kind *v8_collection_in(const struct stack *stack, bool is_worker);
