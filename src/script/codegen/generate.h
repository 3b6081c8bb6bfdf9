/* The code generator: checked nodes in, instructions out. Any of these may destroy R0 to R5. */
#pragma once

#include "script/codegen/code.h"

/* Fills in the program's code. */
void generate_program(struct script *script, struct program *program);

void generate_statement(struct emitter *emitter, const struct node *node);
/* A block or an if, whose value goes to R0 if the type is a scalar, and nowhere if it is NULL. */
void generate_flow(struct emitter *emitter, const struct node *node, struct place to,
		   const struct type *type);
/* Has the runtime warn once of what went wrong at this node. It uses R1 and R2. */
void generate_warning(struct emitter *emitter, struct position at, const char *text);

/* Leaves an integer or a pointer in R0, extended to 64 bits. */
void generate_scalar(struct emitter *emitter, const struct node *node);
/* Jumps if the node's truth is the given one. */
void generate_branch(struct emitter *emitter, const struct node *node, bool truth, int label);
/* R0 becomes R0 / R1 or R0 % R1. It spares R4. */
void generate_division(struct emitter *emitter, uint8_t code, bool is_signed);
/* R0 becomes zero if and only if that many bytes are equal. */
void generate_difference(struct emitter *emitter, struct place left, struct place right,
			 size_t size_bytes);
void generate_update(struct emitter *emitter, const struct node *node, bool needs_result);

/* Writes the value in the slot of a type, which is its own or one that it was joined into. */
void generate_into(struct emitter *emitter, const struct node *node, struct place to,
		   const struct type *type);
/* A place that holds the value, and must not be written. */
struct place generate_place(struct emitter *emitter, const struct node *node);
struct place variable_place(const struct emitter *emitter, const struct variable *variable);
/* Stores the scalar in R0, as the variable's type would have it. */
void generate_variable_store(struct emitter *emitter, const struct variable *variable);
/* Copies a value from its own slot to that of a type that it was joined into. It uses R1. */
void generate_conversion(struct emitter *emitter, struct place to, const struct type *type,
			 struct place from, const struct type *own);
/* Whether the node is a field, an item, or what a pointer points to. */
bool is_in_memory(const struct node *node);
/* Leaves in R0 the address of a value, as a plain number. */
void generate_address(struct emitter *emitter, const struct node *node);
/* R0 becomes a field of the kernel struct that it points to, or the address of a large one. */
void generate_kernel_field(struct emitter *emitter, const char *record, const char *name);
void generate_argument(struct emitter *emitter, const struct argument *argument);

/* The key of an element. key is NULL for none. The caller fills in a histogram's bucket. */
struct place generate_key(struct emitter *emitter, const struct script_map *map,
			  const struct node *key);
/* These point R0 at the element's value, or jump. */
void generate_find(struct emitter *emitter, const struct script_map *map, struct place key,
		   int missing_label);
void generate_ensure(struct emitter *emitter, const struct script_map *map, struct place key,
		     int full_label);
/* Where an element that is read turns out to be missing. With -k, it warns. */
void generate_miss(struct emitter *emitter, const struct node *element);
/* R0 becomes whether there was such an element. */
void generate_delete(struct emitter *emitter, const struct script_map *map, struct place key);
void generate_map_assignment(struct emitter *emitter, const struct node *node);
void generate_aggregation(struct emitter *emitter, const struct node *node);
/* R0 becomes the scalar that it points to in the map. */
void generate_map_scalar(struct emitter *emitter, const struct script_map *map);
/* R0 becomes the map's epoch. */
void generate_epoch(struct emitter *emitter, const struct script_map *map);

/*
 * What is emitted between these runs for each element, with R2 at its key and R3 at its value; or,
 * with a NULL map, until it breaks.
 */
struct code_scope callback_begin(struct emitter *emitter, const struct script_map *map);
void callback_end(struct emitter *emitter, struct code_scope outer);

/* The place of the process's id in the upper half and the thread's in the lower. */
struct place generate_ids(struct emitter *emitter);
/* Fills that place, and R0. */
void generate_reading_of_ids(struct emitter *emitter);

/* R0 becomes the time since boot, plus what the clock is ahead of that now. */
void generate_time(struct emitter *emitter, clockid_t clock);
/* For comm(PID). The first fails if the probe cannot look for a task. */
void check_comm_of(struct checker *checker, struct node *call);
void generate_comm_of(struct emitter *emitter, const struct node *id, struct place result);

/* For a uretprobe: the first notes a call, and the second jumps unless such a call is returning. */
void generate_call_begin(struct emitter *emitter);
void generate_call_end(struct emitter *emitter, int other_call_label);
/* Leaves it in R0. It works at a user function's first instruction and at its return. */
void generate_return_address(struct emitter *emitter);

/* Adds the action, and starts an event for it. */
void generate_event_start(struct emitter *emitter, struct place event, struct action action);
enum delivery {
	DELIVERY_PLAIN,
	DELIVERY_URGENT,
	DELIVERY_NUDGE, /* it only wakes the reader, so a full ring loses nothing */
};

/* Sends R3 bytes. R0 becomes 0 if they fitted. */
void generate_event_send(struct emitter *emitter, struct place event, enum delivery delivery);
/* Leaves in R3 the address that str() reads, and in R2 how many bytes: at most length + 2. */
void generate_string_source(struct emitter *emitter, const struct node *call, size_t length);
/* After that read, marks the string if it is longer than length. R0 stays its size in bytes. */
void generate_cut_mark(struct emitter *emitter, struct place string, size_t length);
/* The event of print(), clear() or zero() for a whole map. */
void generate_map_event(struct emitter *emitter, const struct node *call, enum action_kind kind);
/* An event that carries these values. */
void generate_event(struct emitter *emitter, struct action action, struct node *const *values,
		    size_t count);
void generate_join(struct emitter *emitter, const struct node *list, const char *separator);
