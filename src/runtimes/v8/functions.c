#include "runtimes/v8/functions.h"

#include <string.h>

#include "base/affix.h"
#include "base/clock.h"
#include "base/units.h"
#include "runtimes/v8/positions.h"

/* The fields that every known version has in the same place. */
enum {
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_FIRST_LINE = 24,
	SCRIPT_ID = 64,
	SHARED_DATA = 8,
	DEBUG_INFO_SCRIPT = 24,
	INTERPRETER_DATA_BYTECODE = 8,
	FEEDBACK_VECTOR_SHARED = 24,
	SCOPE_LOCALS_INDEX = 2,
	SCOPE_POSITION_INDEX = 3,
	/* A scope with this many variables has one table in place of their names. */
	SCOPE_MANY_LOCALS = 75,
};

enum {
	MAX_SOURCE_CHARACTERS = 16 << 20,
	MAX_SEARCHED_FUNCTIONS = 1 << 15,
	MAX_SEARCHED_CONSTANTS = 64,
	SEARCH_RARITY = 100
};

/* New functions come in bursts, so this much of the time may be spent ahead. */
#define SEARCH_CREDIT_NS (20 * NS_PER_S)

struct v8_script {
	uint64_t address;
	char *path;
	uint32_t first_line;
	VEC(uint32_t) line_starts; /* empty if the source could not be read */
};

static bool ends_line(const struct v8_text *source, size_t at)
{
	uint16_t character = source->items[at];

	return character == '\n' || character == 0x2028 || character == 0x2029 ||
	       (character == '\r' && (at + 1 == source->count || source->items[at + 1] != '\n'));
}

static void read_lines(struct v8_heap *heap, struct v8_script *script)
{
	struct v8_text source = {0};

	if (v8_read_text(heap, v8_field(heap, script->address, SCRIPT_SOURCE),
			 MAX_SOURCE_CHARACTERS, &source) &&
	    source.count < MAX_SOURCE_CHARACTERS) {
		vec_push(&script->line_starts, 0);
		for (size_t at = 0; at < source.count; at++)
			if (ends_line(&source, at))
				vec_push(&script->line_starts, at + 1);
	}
	heap->kept_bytes += script->line_starts.count * sizeof(uint32_t);
	vec_free(&source);
}

static const struct v8_script *script_of(struct v8_heap *heap, uint64_t shared)
{
	uint64_t address = v8_field(heap, shared, heap->layout->shared_script);

	if (v8_type(heap, address) == heap->layout->types.debug_info)
		address = v8_field(heap, address, DEBUG_INFO_SCRIPT);
	if (v8_type(heap, address) != heap->layout->types.script)
		return NULL;
	uint64_t key[] = {address, v8_field(heap, address, SCRIPT_ID)};
	struct v8_script *script =
		dict_ensure(&heap->scripts, key, sizeof(key), sizeof(*script))->value;

	if (script->address)
		return script;
	char *name = v8_read_name(heap, v8_field(heap, address, SCRIPT_NAME));
	size_t skipped = name && starts_with(name, "file:///") ? strlen("file://") : 0;

	script->address = address;
	script->path = mem_printf("%s", name ? name + skipped : "(eval)");
	script->first_line = v8_integer(v8_field(heap, address, SCRIPT_FIRST_LINE));
	heap->kept_bytes += sizeof(*script) + strlen(script->path);
	read_lines(heap, script);
	free(name);
	return script;
}

static uint32_t line_at(const struct v8_script *script, uint32_t offset)
{
	size_t low = 0, high = script->line_starts.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (script->line_starts.items[middle] <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	/* A wrapper around a script can begin before its first line. */
	int32_t line = (int32_t)(low + script->first_line);

	return low && line > 0 ? line : 0;
}

static uint64_t scope_item(struct v8_heap *heap, uint64_t scope, uint64_t index)
{
	return v8_field(heap, scope, (1 + index) * V8_WORD);
}

/* After the variables come the name, its slot, an inferred name and, in old versions, a position.
 */
static void read_scope(struct v8_heap *heap, uint64_t scope, struct v8_function *function)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t locals = v8_integer(scope_item(heap, scope, SCOPE_LOCALS_INDEX));
	uint64_t at =
		layout->scope_variables_index + (locals < SCOPE_MANY_LOCALS ? locals : 1) + locals;
	uint64_t start = scope_item(
		heap, scope, layout->has_fixed_scope_position ? SCOPE_POSITION_INDEX : at + 3);

	if (!v8_is_integer(scope_item(heap, scope, at + 1)) || !v8_is_integer(start))
		return;
	function->name = v8_read_name(heap, scope_item(heap, scope, at))
				 ?: v8_read_name(heap, scope_item(heap, scope, at + 2));
	function->line = line_at(function->script, v8_integer(start));
}

/* The function numbered 0 is the script's own code, whose scope is laid out differently. */
static void read_function(struct v8_heap *heap, uint64_t shared, uint32_t number,
			  struct v8_function *function)
{
	uint64_t name = v8_field(heap, shared, heap->layout->shared_name);

	if (!number)
		function->line = line_at(function->script, 0);
	else if (v8_type(heap, name) == heap->layout->types.scope_info)
		read_scope(heap, name, function);
	else
		function->name = v8_read_name(heap, name);
	if (!function->name)
		function->name = mem_printf("(anonymous %s:%u)", basename(function->script->path),
					    function->line);
	heap->kept_bytes += sizeof(*function) + sizeof(struct dict_entry) + strlen(function->name);
}

const struct v8_function *v8_function_of(struct v8_heap *heap, uint64_t shared)
{
	const struct v8_script *script = v8_type(heap, shared) == heap->layout->types.shared
						 ? script_of(heap, shared)
						 : NULL;
	uint32_t number;

	if (!script || !v8_read(heap, shared, heap->layout->shared_flags + sizeof(uint32_t),
				&number, sizeof(number)))
		return NULL;
	uint64_t key[] = {(uintptr_t)script, number};
	struct v8_function *function =
		dict_ensure(&heap->functions, key, sizeof(key), sizeof(*function))->value;

	if (!function->script) {
		function->script = script;
		read_function(heap, shared, number, function);
	}
	return function;
}

void v8_function_pack(const struct v8_function *function, uint64_t position, bool is_inlined,
		      struct bytes *packed)
{
	uint32_t offset = v8_position_offset(position);

	stack_pack_frame(packed,
			 &(struct frame){.function = function->name,
					 .object = "node",
					 .file = function->script->path,
					 .line = offset ? line_at(function->script, offset - 1)
							: function->line,
					 .is_inlined = is_inlined});
}

static uint64_t bytecode_of(struct v8_heap *heap, uint64_t shared)
{
	const struct v8_types *types = &heap->layout->types;
	uint64_t data = v8_field(heap, shared, SHARED_DATA);
	int type = v8_type(heap, data);

	if (type == types->code) {
		data = v8_field(heap, data, heap->layout->code_data);
		type = v8_type(heap, data);
	}
	if (type == types->interpreter_data)
		return v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return type == types->bytecode ? data : 0;
}

static const struct v8_function *owner(struct v8_heap *heap, uint64_t shared, uint64_t bytecode)
{
	return bytecode_of(heap, shared) == bytecode ? v8_function_of(heap, shared) : NULL;
}

static void list_owners(struct v8_heap *heap, const struct v8_script *script, uint32_t *budget)
{
	uint64_t list = v8_field(heap, script->address, heap->layout->script_functions);
	uint32_t count =
		v8_type(heap, list) == heap->layout->types.weak_array ? v8_length(heap, list) : 0;

	for (uint32_t i = 0; i < count && *budget; i++, --*budget) {
		uint64_t shared = v8_item(heap, list, i);
		uint64_t bytecode = bytecode_of(heap, shared);

		if (bytecode)
			*(uint64_t *)map_ensure(&heap->owners, bytecode, sizeof(shared)) = shared;
	}
}

/* The functions that are defined inside one are among its constants, and are of its script. */
static void meet_script(struct v8_heap *heap, uint64_t bytecode)
{
	uint64_t constants = v8_field(heap, bytecode, heap->layout->bytecode_constants);
	uint32_t count = min_u64(v8_length(heap, constants), MAX_SEARCHED_CONSTANTS);

	for (uint32_t i = 0; i < count; i++)
		if (v8_function_of(heap, v8_item(heap, constants, i)))
			return;
}

/* For a closure that has moved or died. Searching takes at most a hundredth of the time. */
static uint64_t search_scripts(struct v8_heap *heap, uint64_t bytecode)
{
	const uint64_t *shared = map_get(&heap->owners, bytecode);
	uint64_t start_ns = clock_now_ns();
	uint32_t budget = MAX_SEARCHED_FUNCTIONS;

	if (shared && owner(heap, *shared, bytecode))
		return *shared;
	if (start_ns + SEARCH_CREDIT_NS < heap->next_search_ns)
		return 0;
	meet_script(heap, bytecode);
	map_free(&heap->owners, free);
	for (size_t i = heap->scripts.entries.count; i--;)
		list_owners(heap, heap->scripts.entries.items[i]->value, &budget);
	heap->next_search_ns = max_u64(heap->next_search_ns, start_ns) +
			       SEARCH_RARITY * (clock_now_ns() - start_ns);
	shared = map_get(&heap->owners, bytecode);
	return shared ? *shared : 0;
}

static uint64_t guess_owner(struct v8_heap *heap, uint64_t bytecode, const uint64_t *guesses,
			    size_t guess_count)
{
	const uint16_t offsets[] = {heap->layout->function_shared, FEEDBACK_VECTOR_SHARED};

	for (size_t i = 0; i < guess_count * ARRAY_COUNT(offsets); i++) {
		uint64_t shared = v8_field(heap, guesses[i / ARRAY_COUNT(offsets)],
					   offsets[i % ARRAY_COUNT(offsets)]);

		if (owner(heap, shared, bytecode))
			return shared;
	}
	return search_scripts(heap, bytecode);
}

bool v8_is_current(struct v8_heap *heap, uint64_t object, uint64_t checked_ns)
{
	return checked_ns >= heap->stack_ns ||
	       (heap->stack_ns - checked_ns < NS_PER_S && !v8_field(heap, object, 0));
}

static void release_bytecode(void *value)
{
	struct v8_bytecode *bytecode = value;

	if (!bytecode)
		return;
	vec_free(&bytecode->code);
	vec_free(&bytecode->positions);
	free(bytecode);
}

const struct v8_bytecode *v8_bytecode_at(struct v8_heap *heap, uint64_t address,
					 const uint64_t *guesses, size_t guess_count)
{
	struct v8_bytecode *known = map_get(&heap->bytecodes, address);

	if (known && v8_is_current(heap, address, known->checked_ns))
		return known;
	if (known && owner(heap, known->shared, address) == known->function) {
		known->checked_ns = clock_now_ns();
		return known;
	}
	release_bytecode(map_remove(&heap->bytecodes, address));
	if (v8_type(heap, address) != heap->layout->types.bytecode)
		return NULL;
	struct v8_bytecode found = {.shared = guess_owner(heap, address, guesses, guess_count),
				    .checked_ns = clock_now_ns()};

	found.function = v8_function_of(heap, found.shared);
	if (!found.function)
		return NULL;
	v8_read_bytes(heap, address, heap->layout->bytecode_data, &found.code);
	v8_read_byte_array(heap, v8_field(heap, address, heap->layout->bytecode_positions),
			   &found.positions);
	heap->kept_bytes += sizeof(found);
	known = mem_copy(&found, sizeof(found));
	map_put(&heap->bytecodes, address, known);
	return known;
}

static void release_script(void *value)
{
	struct v8_script *script = value;

	free(script->path);
	vec_free(&script->line_starts);
}

static void release_function(void *function)
{
	free(((struct v8_function *)function)->name);
}

void v8_functions_free(struct v8_heap *heap)
{
	map_free(&heap->bytecodes, release_bytecode);
	map_free(&heap->owners, free);
	dict_free(&heap->functions, release_function);
	dict_free(&heap->scripts, release_script);
}
