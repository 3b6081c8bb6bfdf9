/* Names a Java method, its file and its lines from HotSpot's metadata. */
#include <string.h>

#include "base/affix.h"
#include "base/clock.h"
#include "runtimes/hotspot/jvm.h"

enum { HAS_LINE_TABLE = 1, MAX_LINE_TABLE_BYTES = 64 << 10, LONG_LINE_ENTRY = 0xff };

uint32_t jvm_take_number(const struct jvm *jvm, const uint8_t **next, const uint8_t *end)
{
	enum { LAST_BYTE_LIMIT = 192, MAX_BYTES = 5, BITS = 6, FIRST_WITHOUT_ZEROS = 20 };
	uint32_t excluded = jvm->version >= FIRST_WITHOUT_ZEROS;
	uint32_t sum = 0;

	for (int i = 0; i < MAX_BYTES && *next < end; i++) {
		uint8_t byte = *(*next)++;

		sum += (byte - excluded) << BITS * i;
		if (byte < LAST_BYTE_LIMIT)
			break;
	}
	return sum;
}

static uint32_t take_difference(const struct jvm *jvm, const uint8_t **next, const uint8_t *end)
{
	uint32_t number = jvm_take_number(jvm, next, end);

	return number >> 1 ^ -(number & 1);
}

static uint32_t line_at(const struct jvm *jvm, const struct java_method *method, uint32_t bci)
{
	const uint8_t *next = method->lines.items;
	const uint8_t *end = next ? next + method->lines.count : NULL;
	uint32_t start = 0;
	uint32_t line = 0;
	uint32_t best_start = 0;
	uint32_t best_line = 0;

	while (next != end && *next) {
		uint8_t entry = *next++;

		start += entry == LONG_LINE_ENTRY ? take_difference(jvm, &next, end) : entry >> 3U;
		line += entry == LONG_LINE_ENTRY ? take_difference(jvm, &next, end) : entry & 7U;
		if (start == bci)
			return line;
		if (start < bci && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return best_line;
}

void java_method_pack(const struct jvm *jvm, const struct java_method *method, int64_t bci,
		      bool is_inlined, struct bytes *packed)
{
	bool has_line = bci >= 0 && bci < method->bytecode_bytes;

	stack_pack_frame(packed, &(struct frame){.function = method->name,
						 .object = "java",
						 .file = method->file,
						 .line = has_line ? line_at(jvm, method, bci) : 0,
						 .is_inlined = is_inlined});
}

/* False unless it looks like a name, since the memory may have been put to another use. */
static bool read_symbol(struct jvm *jvm, uint64_t symbol, char text[JVM_TEXT_BYTES])
{
	size_t length = min_u64(jvm_number(jvm, symbol + jvm->items[VM_SYMBOL_LENGTH], 2),
				JVM_TEXT_BYTES - 1);

	if (!length || !jvm_read(jvm, symbol + jvm->items[VM_SYMBOL_BODY], text, length))
		return false;
	text[length] = '\0';
	for (size_t i = 0; i < length; i++)
		if ((uint8_t)text[i] < ' ')
			return false;
	return true;
}

static bool read_pool_symbol(struct jvm *jvm, uint64_t pool, uint64_t index_address,
			     char text[JVM_TEXT_BYTES])
{
	uint64_t index = jvm_number(jvm, index_address, 2);

	/* The lowest bit is a flag in old versions. */
	return index &&
	       read_symbol(jvm,
			   jvm_number(jvm, pool + jvm->items[VM_POOL_BYTES] + 8 * index, 8) & ~1ULL,
			   text);
}

/* A generated class has a number or an address in its name, which differs in every run. */
static bool tidy_class_name(char *name)
{
	char *lambda = strstr(name, "$$Lambda");
	char *suffix = lambda ? lambda + strlen("$$Lambda") : strstr(name, "+0x") ?: strstr(name, "/0x");

	if (suffix)
		*suffix = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return suffix;
}

static void read_lines(struct jvm *jvm, uint64_t header, struct java_method *method)
{
	uint64_t table = method->bytecode + method->bytecode_bytes;
	uint64_t end = header + 8 * jvm_number(jvm, header + jvm->items[VM_CONST_WORDS], 4);
	size_t size_bytes = min_u64(end - table, MAX_LINE_TABLE_BYTES);

	if (end <= table ||
	    !(jvm_number(jvm, header + jvm->items[VM_CONST_FLAGS], 1) & HAS_LINE_TABLE))
		return;
	vec_reserve(&method->lines, size_bytes);
	if (jvm_read(jvm, table, method->lines.items, size_bytes))
		method->lines.count = size_bytes;
}

uint64_t jvm_settled_ns(struct jvm *jvm)
{
	uint64_t count;

	if (jvm->unloaded_counter && jvm_read(jvm, jvm->unloaded_counter, &count, sizeof(count)) &&
	    count != jvm->unloaded_classes) {
		jvm->unloaded_classes = count;
		jvm->unloaded_ns = clock_now_ns();
	}
	return jvm->unloaded_ns;
}

static void release_method(void *value)
{
	struct java_method *method = value;

	if (!method)
		return;
	free(method->name);
	free(method->file);
	vec_free(&method->lines);
	free(method);
}

/* Returns known, which may be NULL, if that is still what is there. */
static struct java_method *read_method(struct jvm *jvm, uint64_t header, struct java_method *known)
{
	const uint64_t *items = jvm->items;
	uint64_t pool = jvm_number(jvm, header + items[VM_CONST_POOL], 8);
	uint64_t class = jvm_number(jvm, pool + items[VM_POOL_HOLDER], 8);
	char class_name[JVM_TEXT_BYTES];
	char text[JVM_TEXT_BYTES];

	if (!read_symbol(jvm, jvm_number(jvm, class + items[VM_CLASS_NAME], 8), class_name) ||
	    !read_pool_symbol(jvm, pool, header + items[VM_CONST_NAME], text))
		return NULL;
	bool is_generated = tidy_class_name(class_name);
	char *name = mem_printf("%s.%s", class_name, text);

	if (known && known->bytecode == header + items[VM_CONST_BYTES] &&
	    !strcmp(known->name, name)) {
		free(name);
		return known;
	}
	struct java_method *method = mem_alloc(sizeof(*method));
	uint64_t file_index = jvm->has_item[VM_POOL_SOURCE_FILE]
				      ? pool + items[VM_POOL_SOURCE_FILE]
				      : class + items[VM_CLASS_SOURCE_FILE];

	method->name = name;
	method->file = mem_printf("%s", read_pool_symbol(jvm, pool, file_index, text) ? text : "");
	method->bytecode = header + items[VM_CONST_BYTES];
	method->bytecode_bytes = jvm_number(jvm, header + items[VM_CONST_CODE_BYTES], 2);
	/* Only the JVM's own class loaders may define these, and they unload nothing. */
	method->is_permanent = !is_generated && starts_with(name, "java.");
	read_lines(jvm, header, method);
	method->since_ns =
		max_u64(known ? jvm->now_ns : 0, method->is_permanent ? 0 : jvm_settled_ns(jvm));
	return method;
}

const struct java_method *jvm_method(struct jvm *jvm, uint64_t address)
{
	struct java_method *known = map_get(&jvm->methods, address);
	uint64_t header;

	/* What was known stays true once the process has ended. */
	if ((known && (known->is_permanent || jvm->now_ns < known->read_ns + JVM_FRESH_NS)) ||
	    !jvm_read(jvm, jvm->items[VM_VERSION], &header, sizeof(uint32_t)))
		return known;
	header = jvm_number(jvm, address + jvm->items[VM_METHOD_CONST], 8);
	struct java_method *method = read_method(jvm, header, known);

	if (!method)
		return NULL;
	method->read_ns = jvm->now_ns;
	if (method == known)
		return method;
	release_method(map_remove(&jvm->methods, address));
	if (jvm->methods.count >= MAX_CACHED)
		jvm_forget_methods(jvm);
	map_put(&jvm->methods, address, method);
	return method;
}

void jvm_forget_methods(struct jvm *jvm)
{
	map_free(&jvm->methods, release_method);
}
