/* Finding, adding and removing the elements of a map, for each way of storing one. */
#include "script/codegen/generate.h"

#define SLOT(base, field) place_at(base, offsetof(struct slot, field))

void generate_epoch(struct emitter *emitter, const struct script_map *map)
{
	emit_state_pointer(emitter, R0, map->state_offset);
	emit_load(emitter, 8, R0, place_at(R0, offsetof(struct map_state, epoch)));
}

struct place generate_key(struct emitter *emitter, const struct script_map *map,
			  const struct node *key)
{
	if (map->storage == STORAGE_SLOT)
		return (struct place){0};
	struct place place = frame_take(emitter, map->key_bytes);

	if (key)
		generate_into(emitter, key, place, map->key);
	else
		emit_zero(emitter, place, 8);
	if (map->has_epoch) {
		generate_epoch(emitter, map);
		emit_store(emitter, place_plus(place, map->epoch_offset), R0);
	}
	return place;
}

static void call_with_key(struct emitter *emitter, enum bpf_func_id helper,
			  const struct script_map *map, struct place key)
{
	emit_map(emitter, R1, map->index);
	emit_pointer(emitter, R2, key);
	emit_helper(emitter, helper);
}

/* Points R3 at the thread's slot, and leaves in R4 the owner that it would be. */
static void locate_slot(struct emitter *emitter, const struct script_map *map, struct place key)
{
	emit_load(emitter, 8, R4, key);
	emit_op(emitter, BPF_MOV, R1, R4);
	emit_op_number(emitter, BPF_ADD, R4, 1);
	emit_op_number(emitter, BPF_AND, R1, THREAD_SLOTS - 1);
	emit_op_number(emitter, BPF_LSH, R1, __builtin_ctz(CACHE_LINE_BYTES));
	emit_state_pointer(emitter, R3, map->slots_offset);
	emit_op(emitter, BPF_ADD, R3, R1);
}

/* Goes on only if the element may be in the hash. */
static void try_slot(struct emitter *emitter, const struct script_map *map, struct place key,
		     int found_label, int missing_label)
{
	locate_slot(emitter, map, key);
	emit_pointer(emitter, R0, SLOT(R3, value));
	emit_load(emitter, 8, R1, SLOT(R3, owner));
	emit_jump(emitter, BPF_JEQ, R1, R4, found_label);
	emit_load(emitter, 8, R1, SLOT(R3, has_overflowed));
	emit_jump_number(emitter, BPF_JEQ, R1, 0, missing_label);
}

void generate_find(struct emitter *emitter, const struct script_map *map, struct place key,
		   int missing_label)
{
	int found = label_new(emitter);

	if (map->storage == STORAGE_SLOT) {
		emit_state_pointer(emitter, R0, map->slots_offset + offsetof(struct slot, value));
		return;
	}
	if (map->storage == STORAGE_THREADS)
		try_slot(emitter, map, key, found, missing_label);
	call_with_key(emitter, BPF_FUNC_map_lookup_elem, map, key);
	emit_jump_number(emitter, BPF_JEQ, R0, 0, missing_label);
	label_here(emitter, found);
}

void generate_miss(struct emitter *emitter, const struct node *element)
{
	if (emitter->script->options.warns_of_failures)
		generate_warning(emitter, element->at,
				 "the map had no such key, so this gave zeros");
}

static void claim_slot(struct emitter *emitter, const struct script_map *map, struct place key,
		       int claimed_label)
{
	locate_slot(emitter, map, key);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	emit_atomic(emitter, BPF_CMPXCHG, SLOT(R3, owner), R4);
	emit_op(emitter, BPF_MOV, R1, R0);
	emit_pointer(emitter, R0, SLOT(R3, value));
	emit_jump_number(emitter, BPF_JEQ, R1, 0, claimed_label);
	emit_jump(emitter, BPF_JEQ, R1, R4, claimed_label);
	emit_store_number(emitter, SLOT(R3, has_overflowed), true);
}

static void count_failure(struct emitter *emitter, const struct script_map *map)
{
	emit_count(emitter, map->state_offset + offsetof(struct map_state, failed_updates));
}

void generate_ensure(struct emitter *emitter, const struct script_map *map, struct place key,
		     int full_label)
{
	int missing = label_new(emitter);
	int found = label_new(emitter);

	generate_find(emitter, map, key, map->storage == STORAGE_ARRAY ? full_label : missing);
	if (map->storage == STORAGE_SLOT)
		emit_store_number(emitter, place_at(R0, -offsetof(struct slot, value)), 1);
	if (map->storage == STORAGE_SLOT || map->storage == STORAGE_ARRAY)
		return;
	emit_goto(emitter, found);
	label_here(emitter, missing);
	if (map->storage == STORAGE_THREADS)
		claim_slot(emitter, map, key, found);
	emit_state_pointer(emitter, R3, STATE(zeros));
	emit_op_number(emitter, BPF_MOV, R4, BPF_NOEXIST);
	call_with_key(emitter, BPF_FUNC_map_update_elem, map, key);
	call_with_key(emitter, BPF_FUNC_map_lookup_elem, map, key);
	emit_jump_number(emitter, BPF_JNE, R0, 0, found);
	count_failure(emitter, map);
	emit_goto(emitter, full_label);
	label_here(emitter, found);
}

/* Frees the slot at R3, and leaves its former owner in R0. */
static void free_slot(struct emitter *emitter, const struct script_map *map)
{
	emit_zero(emitter, SLOT(R3, value), map->value_bytes);
#ifndef __x86_64__
	/* The next owner must see those zeros, which x86 ensures by itself. */
	if (map->storage == STORAGE_THREADS) {
		emit_op_number(emitter, BPF_MOV, R0, 0);
		emit_atomic(emitter, BPF_XCHG, SLOT(R3, owner), R0);
		return;
	}
#endif
	emit_load(emitter, 8, R0, SLOT(R3, owner));
	emit_store_number(emitter, SLOT(R3, owner), 0);
}

void generate_delete(struct emitter *emitter, const struct script_map *map, struct place key)
{
	int in_slot = label_new(emitter);
	int deleted = label_new(emitter);
	int missing = label_new(emitter);
	int done = label_new(emitter);

	if (map->storage == STORAGE_SLOT) {
		emit_state_pointer(emitter, R3, map->slots_offset);
		free_slot(emitter, map);
		return;
	}
	if (map->storage == STORAGE_THREADS)
		try_slot(emitter, map, key, in_slot, missing);
	call_with_key(emitter, BPF_FUNC_map_delete_elem, map, key);
	emit_wrap(emitter, type_integer(4, false));
	emit_jump_number(emitter, BPF_JEQ, R0, 0, deleted);
	label_here(emitter, missing);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	emit_goto(emitter, done);
	label_here(emitter, in_slot);
	if (map->storage == STORAGE_THREADS)
		free_slot(emitter, map);
	label_here(emitter, deleted);
	emit_op_number(emitter, BPF_MOV, R0, 1);
	label_here(emitter, done);
}

void generate_map_assignment(struct emitter *emitter, const struct node *node)
{
	const struct script_map *map = node->left->is.map;

	if (map->aggregation) {
		generate_aggregation(emitter, node);
		return;
	}
	struct place value = frame_take(emitter, map->value_bytes);
	int done = label_new(emitter);

	generate_into(emitter, node->right, value, map->value);
	struct place key = generate_key(emitter, map, node->left->left);

	if (map->storage == STORAGE_HASH) {
		emit_pointer(emitter, R3, value);
		emit_op_number(emitter, BPF_MOV, R4, BPF_ANY);
		call_with_key(emitter, BPF_FUNC_map_update_elem, map, key);
		emit_wrap(emitter, type_integer(4, false));
		emit_jump_number(emitter, BPF_JEQ, R0, 0, done);
		count_failure(emitter, map);
	} else {
		generate_ensure(emitter, map, key, done);
		emit_copy(emitter, place_at(R0, 0), value, map->value_bytes);
	}
	label_here(emitter, done);
}
