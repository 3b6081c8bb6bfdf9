/* count(), sum(), hist() and the rest. Each update is one look-up and an atomic addition or two. */
#include <time.h>

#include "script/codegen/generate.h"

#define TALLY(base, field) place_at(base, offsetof(struct aggregate, field))

enum { EXTREME_ATTEMPTS = 8 };

/* R2 becomes the position of the highest bit of R0, without a branch to mispredict. */
static void find_highest_bit(struct emitter *emitter)
{
	emit_op(emitter, BPF_MOV, R1, R0);
	emit_op_number(emitter, BPF_MOV, R2, 0);
	for (int step = 5; step >= 0; step--) {
		emit_op(emitter, BPF_MOV, R3, R1);
		emit_op_number(emitter, BPF_RSH, R3, 1 << step);
		emit_op_number(emitter, BPF_NEG, R3, 0);
		emit_op_number(emitter, BPF_RSH, R3, 63);
		emit_op_number(emitter, BPF_LSH, R3, step);
		emit_op(emitter, BPF_RSH, R1, R3);
		emit_op(emitter, BPF_ADD, R2, R3);
	}
}

/* R0 becomes the bucket of the value in R0. */
static void find_bucket(struct emitter *emitter, const struct script_map *map)
{
	const struct scale *scale = &map->scale;
	int below = label_new(emitter);
	int within = label_new(emitter);
	int done = label_new(emitter);

	emit_op_number(emitter, BPF_MOV, R1, scale->low);
	emit_jump(emitter, BPF_JSLT, R0, R1, below);
	if (map->aggregation == AGGREGATE_HIST) {
		emit_jump_number(emitter, BPF_JLT, R0, 1 << scale->bits, within);
		find_highest_bit(emitter);
		emit_op_number(emitter, BPF_SUB, R2, scale->bits);
		emit_op(emitter, BPF_RSH, R0, R2);
		emit_op_number(emitter, BPF_LSH, R2, scale->bits);
		emit_op(emitter, BPF_ADD, R0, R2);
	} else {
		emit_op(emitter, BPF_MOV, R2, R0);
		emit_op(emitter, BPF_SUB, R0, R1);
		emit_op_number(emitter, BPF_DIV, R0, scale->step);
		emit_op_number(emitter, BPF_MOV, R1, scale->high);
		emit_jump(emitter, BPF_JSLT, R2, R1, within);
		emit_op_number(emitter, BPF_MOV, R0, map->buckets - 2);
	}
	label_here(emitter, within);
	emit_op_number(emitter, BPF_ADD, R0, 1);
	emit_goto(emitter, done);
	label_here(emitter, below);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	label_here(emitter, done);
}

/* Raises the total at R4 to R1. */
static void raise_total(struct emitter *emitter, const struct script_map *map, int done)
{
	emit_op_number(emitter, BPF_XOR, R1, map_extreme_mask(map));
	emit_load(emitter, 8, R0, TALLY(R4, total));
	if (map->is_per_cpu || !emitter->script->has_atomics) {
		emit_jump(emitter, BPF_JGE, R0, R1, done);
		emit_store(emitter, TALLY(R4, total), R1);
		return;
	}
	for (int i = 0; i < EXTREME_ATTEMPTS; i++) {
		emit_jump(emitter, BPF_JGE, R0, R1, done);
		emit_atomic(emitter, BPF_CMPXCHG, TALLY(R4, total), R1);
	}
}

/* Adds the value to the tally at R4. */
static void add_to_tally(struct emitter *emitter, const struct script_map *map, struct place value,
			 int done)
{
	enum aggregation kind = map_operation(map);

	emit_op_number(emitter, BPF_MOV, R1, 1);
	/* Where the count only tells that there is a value, a store will do. */
	if (kind == AGGREGATE_SUM || kind == AGGREGATE_MIN || kind == AGGREGATE_MAX)
		emit_store(emitter, TALLY(R4, count), R1);
	else
		emit_atomic(emitter, BPF_ADD, TALLY(R4, count), R1);
	if (kind == AGGREGATE_COUNT || kind == AGGREGATE_HIST || kind == AGGREGATE_LHIST)
		return;
	emit_load(emitter, 8, R1, value);
	if (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX)
		raise_total(emitter, map, done);
	else if (kind == AGGREGATE_NONE)
		emit_store(emitter, TALLY(R4, total), R1);
	else
		emit_atomic(emitter, BPF_ADD, TALLY(R4, total), R1);
}

/* Points R4 at the bucket of this moment, emptied if it held an earlier interval. */
static void ensure_interval(struct emitter *emitter, const struct script_map *map, struct place key,
			    int full_label)
{
	struct place latest = place_at(R4, offsetof(struct series_bucket, time_ns));
	int current = label_new(emitter);

	generate_time(emitter, CLOCK_REALTIME);
	struct place now = frame_save(emitter);

	emit_op_number(emitter, BPF_DIV, R0, map->scale.step);
	struct place interval = frame_save(emitter);

	emit_op_number(emitter, BPF_MOD, R0, map->buckets);
	emit_store(emitter, place_plus(key, map->bucket_offset), R0);
	generate_ensure(emitter, map, key, full_label);
	emit_op(emitter, BPF_MOV, R4, R0);
	emit_load(emitter, 8, R0, latest);
	emit_op_number(emitter, BPF_DIV, R0, map->scale.step);
	emit_copy(emitter, latest, now, 8);
	emit_load(emitter, 8, R1, interval);
	emit_jump(emitter, BPF_JEQ, R0, R1, current);
	emit_zero(emitter, place_at(R4, 0), sizeof(struct aggregate));
	label_here(emitter, current);
}

void generate_aggregation(struct emitter *emitter, const struct node *node)
{
	const struct script_map *map = node->left->is.map;
	bool is_series = map->aggregation == AGGREGATE_TSERIES;
	struct place value = {0};
	int done = label_new(emitter);

	if (map->aggregation != AGGREGATE_COUNT) {
		generate_scalar(emitter, node->right->items.items[0]);
		if (map_is_histogram(map) && !is_series)
			find_bucket(emitter, map);
		value = frame_save(emitter);
	}
	struct place key = generate_key(emitter, map, node->left->left);

	if (is_series) {
		ensure_interval(emitter, map, key, done);
	} else {
		if (map_is_histogram(map))
			emit_copy(emitter, place_plus(key, map->bucket_offset), value, 8);
		generate_ensure(emitter, map, key, done);
		emit_op(emitter, BPF_MOV, R4, R0);
	}
	add_to_tally(emitter, map, value, done);
	label_here(emitter, done);
}

void generate_map_scalar(struct emitter *emitter, const struct script_map *map)
{
	if (map->aggregation <= AGGREGATE_COUNT) {
		emit_load(emitter, 8, R0, place_at(R0, 0));
		return;
	}
	int done = label_new(emitter);

	emit_load(emitter, 8, R1, TALLY(R0, count));
	emit_load(emitter, 8, R0, TALLY(R0, total));
	emit_jump_number(emitter, BPF_JEQ, R1, 0, done);
	if (map->aggregation == AGGREGATE_AVG)
		generate_division(emitter, BPF_DIV, map->value->is_signed);
	else if (map->aggregation != AGGREGATE_SUM)
		emit_op_number(emitter, BPF_XOR, R0, map_extreme_mask(map));
	label_here(emitter, done);
}
