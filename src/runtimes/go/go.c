/* Go: its frames are native, but a parked goroutine is on no thread's stack. */
#include <string.h>

#include "runtimes/go/collections.h"
#include "runtimes/go/goroutines.h"
#include "runtimes/go/waits.h"

enum { MAX_NAMED_STACKS = 1024 };

/* Finding the layout reads all the symbols, so it waits for the first sample. */
struct go_binary {
	bool is_examined;
	bool is_known;
	struct go_layout layout;
};

struct named_stack {
	struct parked_record record;
	struct bytes packed;
	enum go_http_role http_role;
};

struct go_state {
	struct busy_tasks busy;
	struct go_collections collections;
	struct dict stacks;		  /* struct named_stack, by its addresses */
	uint64_t array;			  /* of runtime.allgs, in this sample */
	size_t http_roles[GO_HTTP_ROLES]; /* goroutines, in this sample */
	bool is_dialling;		  /* for most of those that last waited for a connection */
};

static bool recognises(struct binary *binary)
{
	return binary_is_go(binary);
}

static int describe(struct binary *binary, void *description, struct error *err)
{
	return 0;
}

static void release_stack(void *named)
{
	vec_free(&((struct named_stack *)named)->packed);
}

static void detach(struct runtime_process *process)
{
	dict_free(&((struct go_state *)process->state)->stacks, release_stack);
}

/* A goroutine that ran and parked again while it was read can leave addresses that are no code. */
static bool is_all_code(struct runtime_process *process, const struct goroutine_stack *stack)
{
	uint64_t bias;

	for (size_t i = 0; i < stack->depth; i++)
		if (!symbolizer_binary(process->symbolizer, process->pid, stack->addresses[i],
				       &bias))
			return false;
	return true;
}

static void name_stack(struct runtime_process *process, const struct goroutine_stack *stack,
		       struct named_stack *named)
{
	struct stack_pool pool = {0};

	if (!is_all_code(process, stack))
		return;
	for (size_t i = 0; i < stack->depth; i++)
		symbolizer_pack(process->symbolizer, process->pid, stack->addresses[i],
				&named->packed);
	const struct stack *frames =
		stack_pool_unpack(&pool, named->packed.items, named->packed.count);

	named->record = go_classify(frames);
	named->http_role = go_http_role(frames);
	call_chain_pack_end(&(struct call_chain){.is_truncated = stack->is_truncated},
			    &named->packed);
	stack_pool_free(&pool);
}

static struct parked_record examine(void *context, size_t index, struct bytes *packed)
{
	struct runtime_process *process = context;
	const struct go_binary *go = process->description;
	struct go_state *state = process->state;
	struct goroutine_stack stack;
	size_t known = state->stacks.entries.count;

	if (!go_read_parked(process, &go->layout, state->array + index * sizeof(uint64_t), &stack))
		return (struct parked_record){0};
	struct dict_entry *entry =
		dict_ensure(&state->stacks, stack.addresses, stack.depth * sizeof(uint64_t),
			    sizeof(struct named_stack));
	struct named_stack *named = entry->value;

	if (entry->index == known)
		name_stack(process, &stack, named);
	if (named->record.wait != TASK_NOT_PARKED)
		bytes_add(packed, named->packed.items, named->packed.count);
	struct parked_record record = named->record;

	state->http_roles[named->http_role]++;
	if (named->http_role == GO_HTTP_AWAITS && record.wait == TASK_WAITS_POOL &&
	    state->is_dialling)
		record.wait = TASK_WAITS_IO;
	return record;
}

static bool has_layout(struct runtime_process *process)
{
	struct go_binary *go = process->description;
	struct error err;

	if (go->is_examined)
		return go->is_known;
	go->is_examined = true;
	go->is_known = go_find_layout(process->binary, &go->layout, &err) == 0;
	if (!go->is_known)
		runtime_warn(process, "the goroutines of %s are not sampled: %s",
			     basename(process->binary->path), err.message);
	return go->is_known;
}

static void sample_tasks(struct runtime_process *process, struct task_census *census)
{
	const struct go_binary *go = process->description;
	struct go_state *state = process->state;

	if (!has_layout(process)) {
		task_census_add_unseen(census);
		return;
	}
	if (state->stacks.entries.count > MAX_NAMED_STACKS)
		detach(process);
	task_census_take(
		census,
		&(struct task_list){.count = go_read_allgs(process, &go->layout, &state->array),
				    .examine = examine,
				    .context = process},
		&state->busy);
	if (state->http_roles[GO_HTTP_AWAITS])
		state->is_dialling =
			2 * state->http_roles[GO_HTTP_DIALS] > state->http_roles[GO_HTTP_AWAITS];
	memset(state->http_roles, 0, sizeof(state->http_roles));
}

static void read_pauses(struct runtime_process *process, uint64_t since_ns,
			struct runtime_pauses *pauses)
{
	const struct go_binary *go = process->description;
	struct go_state *state = process->state;

	if (!has_layout(process))
		return;
	state->collections.gap_bytes = go->layout.statistics_gap_bytes;
	go_read_pauses(process, &state->collections, since_ns, pauses);
}

const struct language go_language = {
	.name = "Go",
	.description_bytes = sizeof(struct go_binary),
	.state_bytes = sizeof(struct go_state),
	.recognises = recognises,
	.describe = describe,
	.detach = detach,
	.sample_tasks = sample_tasks,
	.read_pauses = read_pauses,
};
