/* Learns each map's key, value and use from the places where it appears. */
#include "script/check/check.h"

enum { MAX_HIST_BITS = 5, MAX_LINEAR_BUCKETS = 1000, MAX_INTERVALS = 10000 };

static void widen(struct checker *checker, const struct node *node, const struct type **known,
		  const struct type *type, const char *what)
{
	struct script *script = checker->script;
	const struct type *joined = *known ? type_join(script, *known, type) : type;

	if (!joined && (*known == &type_void || type == &type_void))
		fail(script, node->at, "%s is used both with a key and without", node->name);
	if (!joined)
		fail(script, node->at, "%s has %s of type %s elsewhere, but %s here", node->name,
		     what, type_name(script, *known), type_name(script, type));
	checker->has_changed_map |= joined != *known;
	*known = joined;
}

static struct script_map *find_map(struct checker *checker, struct node *node)
{
	struct script *script = checker->script;
	struct script_map *map = script_map_named(script, node->name, node->at);
	struct near_miss miss = {.wanted = node->name};

	if (map->is_assigned && checker->point)
		return node->is.map = map;
	vec_for_each(other, &script->maps)
		if ((*other)->is_assigned)
			near_miss_offer(&miss, (*other)->name);
	fail_near(script, node->at, "nothing is ever assigned to", &miss);
}

struct script_map *check_whole_map(struct checker *checker, struct node *node)
{
	if (!is_whole_map(node))
		fail(checker->script, node->at, "expected a whole map here, such as @name");
	return find_map(checker, node);
}

struct script_map *check_element(struct checker *checker, struct node *node, struct node *key)
{
	if (node->kind != NODE_MAP)
		fail(checker->script, node->at, "expected a map here");
	struct script_map *map = find_map(checker, node);

	widen(checker, node, &map->key, key ? check_value(checker, key) : &type_void, "keys");
	map->has_other_keys |= !key || key->kind != NODE_WORD || !is_same(key->name, "tid");
	map->is_used_at_end |= checker->point->provider->trigger == TRIGGER_END;
	return map;
}

static const struct type *wait_for(struct checker *checker, const struct node *node,
				   const struct type *type)
{
	if (!type) {
		checker->has_waited = true;
		fail(checker->script, node->at, "the type of %s cannot be worked out", node->name);
	}
	return type;
}

const struct type *check_map_key(struct checker *checker, const struct node *node)
{
	return wait_for(checker, node, node->is.map->key);
}

const struct type *check_map_read(struct checker *checker, const struct node *node)
{
	struct script_map *map = node->is.map;

	wait_for(checker, node, map->value);
	if (map->aggregation >= AGGREGATE_STATS)
		fail(checker->script, node->at,
		     "%s holds %s, which is no single value: print the whole map", map->name,
		     aggregation_name(map->aggregation));
	map->is_read = true;
	return map->value;
}

static struct scale check_intervals(struct checker *checker, struct node *call)
{
	static const enum aggregation operations[] = {AGGREGATE_SUM, AGGREGATE_MIN, AGGREGATE_MAX,
						      AGGREGATE_AVG};
	struct node **items = call->items.items;
	struct scale scale = {.step = (int64_t)check_constant(checker, items[1]),
			      .high = (int64_t)check_constant(checker, items[2])};

	if (scale.step < 1)
		fail(checker->script, items[1]->at, "an interval must last at least 1ns");
	if (scale.high < 1 || scale.high > MAX_INTERVALS)
		fail(checker->script, items[2]->at, "tseries() keeps 1 to %d intervals",
		     MAX_INTERVALS);
	if (call->items.count < 4)
		return scale;
	int index = word_index("sum min max avg", check_text(checker, items[3]));

	if (index < 0)
		fail(checker->script, items[3]->at, "tseries() combines by sum, min, max or avg");
	scale.within = operations[index];
	return scale;
}

static struct scale check_scale(struct checker *checker, struct node *call)
{
	struct node **items = call->items.items;
	struct scale scale = {0};

	if (call->is.builtin->detail == AGGREGATE_TSERIES)
		return check_intervals(checker, call);
	if (call->items.count == 2) {
		scale.bits = (int64_t)check_constant(checker, items[1]);
		if (scale.bits < 0 || scale.bits > MAX_HIST_BITS)
			fail(checker->script, items[1]->at, "hist() takes 0 to %d bits",
			     MAX_HIST_BITS);
	}
	if (call->items.count < 4)
		return scale;
	scale.low = (int64_t)check_constant(checker, items[1]);
	scale.high = (int64_t)check_constant(checker, items[2]);
	scale.step = (int64_t)check_constant(checker, items[3]);
	if (scale.high <= scale.low)
		fail(checker->script, items[2]->at, "lhist()'s maximum must be above its minimum");
	if (scale.step < 1 || ((uint64_t)scale.high - scale.low) / scale.step > MAX_LINEAR_BUCKETS)
		fail(checker->script, items[3]->at, "this step must give from 1 to %d buckets",
		     MAX_LINEAR_BUCKETS);
	return scale;
}

static void store(struct checker *checker, const struct node *target, const struct type *type,
		  enum aggregation aggregation, struct scale scale)
{
	struct script_map *map = target->is.map;

	if (map->value && map->aggregation != aggregation)
		fail(checker->script, target->at, "%s holds %s elsewhere, so it cannot hold %s",
		     map->name, aggregation_name(map->aggregation), aggregation_name(aggregation));
	if (map->value && memcmp(&map->scale, &scale, sizeof(scale)) != 0)
		fail(checker->script, target->at, "%s has other buckets elsewhere", map->name);
	map->aggregation = aggregation;
	map->scale = scale;
	widen(checker, target, &map->value, type, "values");
}

const struct builtin *aggregation_called(const struct node *node)
{
	const struct builtin *builtin =
		node->kind == NODE_CALL ? builtin_find(node->name, true, NULL) : NULL;

	return builtin && !builtin->check ? builtin : NULL;
}

void check_map_assignment(struct checker *checker, struct node *node)
{
	struct node *value = node->right;
	const struct builtin *builtin = aggregation_called(value);

	check_element(checker, node->left, node->left->left);
	if (!builtin) {
		store(checker, node->left, check_value(checker, value), AGGREGATE_NONE,
		      (struct scale){0});
		node->left->is.map->is_overwritten = true;
		return;
	}
	value->is.builtin = builtin;
	check_count(checker->script, value);
	const struct type *type =
		value->items.count ? check_scalar(checker, value->items.items[0]) : &type_literal;

	store(checker, node->left,
	      type->is_literal ? &type_literal
			       : type_integer(8, operation_is_signed(NULL, type, type)),
	      builtin->detail, check_scale(checker, value));
}

const struct type *check_map_update(struct checker *checker, struct node *node)
{
	struct script_map *map = check_element(checker, node->left, node->left->left);

	node->left->is.type = map->value ? map->value : &type_literal;
	if (!type_is_scalar(node->left->is.type))
		fail_type(checker, node->left, "an integer");
	const struct type *type = check_arithmetic(checker, node, node->left->is.type);

	store(checker, node->left, type, AGGREGATE_NONE, (struct scale){0});
	map->is_overwritten |= node->operation->code != BPF_ADD && node->operation->code != BPF_SUB;
	return node->left->is.type = map->value;
}
