/* Keeps the stacks that programs send. User frames are named at once, kernel ones when shown. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

#include "base/units.h"
#include "script/runtime/frame.h"
#include "symbols/debuginfod.h"
#include "symbols/kernel.h"
#include "trace/stack_event.h"

/* So that a flood of stacks does not keep the script's events waiting. */
#define MOST_UNWOUND_AT_ONCE (16 * MIB)

struct known_stack {
	size_t depth;
	struct named_frame frames[];
};

static void read_mappings(struct stack_book *book)
{
	if (!book->mappings.events.count)
		mapping_feed_read(&book->feed, &book->mappings);
}

static void follow_event(struct runtime *runtime, const struct event *event)
{
	struct stack_namer *namer = &runtime->stacks.namer;
	const struct thread_record *born = event->kind == EVENT_THREAD ? event->payload : NULL;
	pid_t only = runtime->script->options.pid;

	if (event->kind == EVENT_MISSED || (only && (born || (pid_t)event->a != only)))
		return;
	if (born)
		stack_namer_meet(namer, (pid_t)born->parent_pid);
	if (event->kind == EVENT_MAPPING)
		mapping_feed_count(&runtime->stacks.feed, event->a);
	stack_namer_follow(namer, event);
}

static void follow_until(struct runtime *runtime, uint64_t time_ns)
{
	struct stack_book *book = &runtime->stacks;
	const struct event *events = book->mappings.events.items;

	for (; book->mappings_used < book->mappings.events.count; book->mappings_used++) {
		if (events[book->mappings_used].time_ns > time_ns)
			return;
		follow_event(runtime, &events[book->mappings_used]);
	}
	batch_clear(&book->mappings);
	book->mappings_used = 0;
}

/* An exec that came after the ring was read must wait for the stacks from before it. */
static void follow_all_until(struct runtime *runtime, uint64_t time_ns)
{
	follow_until(runtime, time_ns);
	read_mappings(&runtime->stacks);
	follow_until(runtime, time_ns);
}

void stack_book_settle(struct runtime *runtime, uint64_t taken_ns)
{
	struct stack_book *book = &runtime->stacks;

	follow_all_until(runtime, taken_ns);
	if (taken_ns - book->swept_ns > NS_PER_S) {
		stack_namer_sweep(&book->namer, taken_ns);
		book->swept_ns = taken_ns;
	}
}

void stack_book_add(struct runtime *runtime, const struct stack_event *event, size_t size_bytes,
		    bool is_user)
{
	struct stack_book *book = &runtime->stacks;
	size_t depth = (size_bytes - sizeof(*event)) / sizeof(*event->frames);

	if (map_get(&book->stacks, event->id))
		return;
	struct known_stack *stack = map_ensure(&book->stacks, event->id,
					       sizeof(*stack) + depth * sizeof(*stack->frames));

	stack->depth = depth;
	if (is_user && depth) {
		follow_all_until(runtime, event->time_ns);
		stack_namer_meet(&book->namer, (pid_t)event->pid);
	}
	for (size_t i = 0; i < depth; i++) {
		stack->frames[i].address = event->frames[i];
		if (is_user)
			frame_name_user(runtime, (pid_t)event->pid, &stack->frames[i], i > 0);
	}
}

/* A script shows addresses and offsets, which a packed frame has no room for. */
static void pack_native_frame(void *context, pid_t pid, uint64_t address, struct bytes *packed)
{
	struct runtime *runtime = context;
	struct stack_book *book = &runtime->stacks;
	bool is_return_address = address != book->pc;
	struct named_frame frame = {.address = address + is_return_address};
	size_t count = book->native_frames.entries.count;
	struct bytes key = {0};

	frame_name_user(runtime, pid, &frame, is_return_address);
	bytes_printf(&key, "%lx %lx %p %s\n%s", frame.address, frame.offset, (void *)frame.source,
		     frame.object, frame.function ? frame.function : "");
	bytes_add(&key, &frame.build_id, sizeof(frame.build_id));
	struct dict_entry *entry =
		dict_ensure(&book->native_frames, key.items, key.count, sizeof(frame));

	if (entry->index == count)
		*(struct named_frame *)entry->value = frame;
	else
		frame_release(&frame);
	stack_pack_frame(packed, &(struct frame){.function = "",
						 .object = "",
						 .file = "",
						 .pending_id = entry->index + 1});
	vec_free(&key);
}

static int add_unwound(void *context, void *record, size_t size_bytes)
{
	struct runtime *runtime = context;
	struct stack_book *book = &runtime->stacks;
	const struct raw_stack *raw = record;

	if (!map_get(&book->unwound, raw->script_id)) {
		follow_all_until(runtime, raw->time_ns);
		stack_namer_meet(&book->namer, (pid_t)raw->pid);
		book->pc = raw->registers[STACK_PC_WORD];
		const struct bytes *named = stack_namer_name(&book->namer, raw, raw->cause, 0);

		if (named)
			map_put(&book->unwound, raw->script_id,
				(void *)stack_pool_unpack(
					&book->pool, named->items + sizeof(struct stack_record),
					named->count - sizeof(struct stack_record)));
	}
	book->unwound_bytes += size_bytes;
	return book->unwound_bytes < MOST_UNWOUND_AT_ONCE ? 0 : -EAGAIN;
}

void stack_book_catch_up(struct runtime *runtime)
{
	struct stack_book *book = &runtime->stacks;

	read_mappings(book);
	book->unwound_bytes = 0;
	if (book->unwinder.ring)
		ring_buffer__consume(book->unwinder.ring);
	vec_for_each(warning, &book->warnings)
		script_warn(runtime->script, "%s", *warning);
}

static void open_unwinder(struct runtime *runtime)
{
	struct script *script = runtime->script;
	struct stack_book *book = &runtime->stacks;
	struct stack_namer *namer = &book->namer;

	if (unwinder_open(&book->unwinder, add_unwound, runtime, &script->error) < 0) {
		error_hint(&script->error, "%s\nconfig = { frame_pointers = true } does without it",
			   script->error.hint);
		fail_with(script, (struct position){0}, &script->error);
	}
	symbolizer_pack_by(namer->symbolizer, pack_native_frame, runtime);
	namer->runtimes =
		runtimes_create(namer->symbolizer, book->unwinder.object, &book->warnings);
	namer->repeats = stack_repeats_create(namer->runtimes, book->unwinder.patterns);
	runtimes_find(namer->runtimes, runtime->options.session);
}

void stack_book_open(struct runtime *runtime)
{
	struct script *script = runtime->script;
	struct stack_book *book = &runtime->stacks;
	struct error err;

	if (!script->uses_user_symbols)
		return;
	book->namer.symbolizer = symbolizer_create(script->options.downloads);
	book->feed.reports_forks = true;
	if (mapping_feed_open(&book->feed, &err) < 0)
		script_warn(script, "processes that exit at once may get no names: %s",
			    err.message);
	if (script->unwinds_stacks)
		open_unwinder(runtime);
	if (script->options.pid)
		stack_namer_meet(&book->namer, script->options.pid);
}

static struct named_frame name_kernel_frame(struct script *script, uint64_t address,
					    bool is_return_address)
{
	struct kernel_symbols *symbols = script_kernel_symbols(script);
	struct error err;

	if (kernel_symbols_load(symbols, &err) < 0)
		script_warn(script, "%s; %s", err.message, err.hint);
	struct kernel_frame named = kernel_symbols_frame(symbols, address, is_return_address);

	return (struct named_frame){.address = address,
				    .offset = named.offset,
				    .function =
					    named.has_name ? (char *)named.frame.function : NULL};
}

void kernel_name_append(struct script *script, struct bytes *out, uint64_t address)
{
	struct named_frame frame = name_kernel_frame(script, address, false);

	frame_append_function(out, &frame, false);
}

/* False if no unwound stack has the id. */
static bool append_unwound(struct runtime *runtime, struct bytes *out, enum stack_mode mode,
			   uint64_t id)
{
	struct stack_book *book = &runtime->stacks;
	uint64_t key = id & ~SCRIPT_ID_OPTIONS;

	/* A map can get a key after the ring was read. */
	if (!map_get(&book->unwound, key))
		stack_book_catch_up(runtime);
	const struct stack *stack = map_get(&book->unwound, key);
	size_t first = !!(id & SCRIPT_ID_SKIPS_FIRST);

	for (size_t i = first; stack && i < stack->depth && i - first < (id & SCRIPT_ID_FRAMES);
	     i++) {
		const struct frame *frame = &stack->frames[i];

		bytes_printf(out, "%s", i == first ? "\n" : "");
		if (frame->pending_id - 1 < book->native_frames.entries.count)
			frame_append(
				out,
				book->native_frames.entries.items[frame->pending_id - 1]->value,
				mode);
		else if (mode < STACK_RAW)
			frame_append_interpreted(out, frame, mode);
	}
	return stack;
}

void stack_book_append(struct runtime *runtime, struct bytes *out, const struct type *type,
		       uint64_t id)
{
	const struct known_stack *stack = map_get(&runtime->stacks.stacks, id);

	if (!stack) {
		if (id && (type->kind != TYPE_USTACK ||
			   !append_unwound(runtime, out, type->stack_mode, id)))
			bytes_printf(out, "[lost]");
		return;
	}
	if (type->kind == TYPE_USYM) {
		frame_append_function(out, stack->depth ? stack->frames : &(struct named_frame){0},
				      false);
		return;
	}
	bytes_printf(out, "%s", stack->depth ? "\n" : "");
	for (size_t i = 0; i < stack->depth; i++) {
		struct named_frame frame = stack->frames[i];

		if (type->kind == TYPE_KSTACK && type->stack_mode != STACK_RAW)
			frame = name_kernel_frame(runtime->script, frame.address, i > 0);
		frame_append(out, &frame, type->stack_mode);
	}
}

void stack_book_merge(struct runtime *runtime, const struct type *type, uint8_t *key)
{
	if (type->kind == TYPE_TUPLE)
		vec_for_each(field, &type->fields)
			stack_book_merge(runtime, field->type, key + field->offset);
	if (type->kind != TYPE_USTACK)
		return;
	struct bytes text = {0};

	bytes_printf(&text, "%d", type->stack_mode);
	stack_book_append(runtime, &text, type, word_at(key));
	uint64_t *first =
		dict_ensure(&runtime->stacks.first_ids, text.items, text.count, sizeof(*first))
			->value;

	*first = *first ? *first : word_at(key);
	memcpy(key, first, sizeof(*first));
	vec_free(&text);
}

void stack_book_tell_totals(const struct runtime *runtime)
{
	uint64_t refusals = unwinder_refusals(&runtime->stacks.unwinder);
	const struct symbolizer *symbolizer = runtime->stacks.namer.symbolizer;
	const char *name = symbolizer ? symbolizer_stripped_file(symbolizer) : NULL;
	char *hint = name && !runtime->script->options.downloads ? downloads_hint(name) : NULL;

	if (hint)
		script_warn(runtime->script, "%s", hint);
	free(hint);
	if (refusals)
		script_warn(
			runtime->script,
			"%lu user stacks came faster than they could be unwound, and follow frame pointers instead",
			refusals);
}

static void release_stack(void *value)
{
	struct known_stack *stack = value;

	for (size_t i = 0; i < stack->depth; i++)
		frame_release(&stack->frames[i]);
	free(stack);
}

void stack_book_close(struct runtime *runtime)
{
	struct stack_book *book = &runtime->stacks;

	map_free(&book->stacks, release_stack);
	mapping_feed_close(&book->feed);
	batch_free(&book->mappings);
	if (book->namer.symbolizer)
		stack_namer_free(&book->namer);
	unwinder_close(&book->unwinder);
	map_free(&book->unwound, NULL);
	stack_pool_free(&book->pool);
	dict_free(&book->native_frames, frame_release);
	dict_free(&book->first_ids, NULL);
	strings_free(&book->warnings);
}
