/*
 * A future is a tree, since a select, a join or a timeout waits for several things at once. One
 * branch stands for the task: one that is held up, or else the one with most async functions.
 */
#include "runtimes/tokio/futures.h"

#include "base/affix.h"
#include "base/stack.h"
#include "runtimes/tokio/waits.h"

enum { MAX_AWAITS = 64, MAX_NESTING = 256, MAX_VISITS = 4096 };

struct await {
	const char *function;
	const struct rust_member *place; /* or NULL */
};

struct branch {
	struct await awaits[MAX_AWAITS]; /* outermost first */
	size_t depth;
	struct await leaf; /* the library's future that the wait is known by, if any */
	struct parked_record record;
};

struct future_walk {
	struct rust_reader *reader;
	struct branch present;
	struct branch best;
	const char *outermost; /* of the types that are not Rust's or Tokio's */
	size_t visits;
};

/* How a value was reached. */
struct route {
	int nesting;
	bool is_sole; /* nothing else in the innermost async function can end its await */
	bool is_serving;
};

static size_t merit(size_t depth, enum task_wait wait)
{
	return 2 * (depth + (task_wait_is_hold_up(wait) ? MAX_AWAITS + 1 : 0)) +
	       (wait != TASK_WAITS_OTHER);
}

/* A timer beside something else is only a limit on the wait for that. */
static void offer(struct future_walk *walk, struct route route, enum task_wait wait,
		  struct await leaf)
{
	const struct branch *present = &walk->present;
	struct branch *best = &walk->best;

	if ((wait == TASK_WAITS_TIMER && !route.is_sole) ||
	    merit(present->depth, wait) <= merit(best->depth, best->record.wait))
		return;
	memcpy(best->awaits, present->awaits, present->depth * sizeof(struct await));
	best->depth = present->depth;
	best->leaf = leaf;
	best->record = (struct parked_record){.wait = wait,
					      .is_serving = route.is_serving && present->depth};
}

static void visit(struct future_walk *walk, struct rust_value value, struct route route);

static void visit_coroutine(struct future_walk *walk, struct rust_value value, struct route route)
{
	const struct rust_member *state = rust_variant(walk->reader, value);
	const struct rust_member *first = value.type->members.items;

	if (!state)
		return;
	struct rust_value awaited = rust_field(rust_member_value(value, state), "__awaitee");

	if (!awaited.type || walk->present.depth == MAX_AWAITS)
		return;
	/* The await of a macro such as select! can be placed in the macro's own file. */
	struct await await = {.function = value.type->notes.frame_name,
			      .place = state->file == first->file ? state : first};

	if (value.type->notes.wait) {
		offer(walk, route, value.type->notes.wait, await);
		return;
	}
	route.is_sole = true;
	walk->present.awaits[walk->present.depth++] = await;
	offer(walk, route, TASK_WAITS_OTHER, (struct await){0});
	visit(walk, awaited, route);
	walk->present.depth--;
}

static void visit_struct(struct future_walk *walk, struct rust_value value, struct route route)
{
	route.is_sole &= value.type->members.count == 1;
	route.is_serving |= value.type->notes.is_server;
	if (!walk->outermost && strchr(value.type->name, ':') &&
	    !starts_with(value.type->name, "tokio::") && !starts_with(value.type->name, "core::"))
		walk->outermost = value.type->name;
	vec_for_each(member, &value.type->members)
		visit(walk, rust_member_value(value, member), route);
}

static void visit(struct future_walk *walk, struct rust_value value, struct route route)
{
	if (!value.type || ++route.nesting > MAX_NESTING || ++walk->visits > MAX_VISITS)
		return;
	const struct future_notes *notes = future_notes(walk->reader->types, value.type);
	const struct rust_member *variant;

	if (!notes->may_wait)
		return;
	if (notes->is_coroutine)
		visit_coroutine(walk, value, route);
	else if (notes->wait)
		offer(walk, route, notes->wait, (struct await){.function = notes->frame_name});
	else if (value.type->kind == RUST_OWNER)
		visit(walk, rust_follow(walk->reader, value), route);
	else if (value.type->kind == RUST_POLLED)
		visit(walk, rust_follow_polled(walk->reader, value), route);
	else if (value.type->kind == RUST_STRUCT)
		visit_struct(walk, value, route);
	else if ((variant = rust_variant(walk->reader, value)))
		visit(walk, rust_member_value(value, variant), route);
}

static void pack_await(const struct await *await, const char *object, struct bytes *packed)
{
	stack_pack_frame(packed, &(struct frame){.function = await->function,
						 .object = object,
						 .file = await->place ? await->place->file : "",
						 .line = await->place ? await->place->line : 0});
}

struct parked_record tokio_follow_future(struct rust_reader *reader, struct rust_value future,
					 struct bytes *packed)
{
	const char *object = basename(reader->process->binary->path);
	struct future_walk walk = {.reader = reader, .best.record.wait = TASK_WAITS_OTHER};
	const struct branch *best = &walk.best;

	visit(&walk, future, (struct route){.is_sole = true});
	if (best->leaf.function)
		pack_await(&best->leaf, object, packed);
	for (size_t depth = best->depth; depth--;)
		pack_await(&best->awaits[depth], object, packed);
	if (!best->depth)
		pack_await(&(struct await){.function = walk.outermost ?: "[task]"}, object, packed);
	return best->record;
}
