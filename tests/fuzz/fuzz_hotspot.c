/*
 * A JVM's memory, and a stack in it. The input is repeated over the lower half of the address
 * space, so that any pointer in it leads somewhere. It begins with the layout that vmStructs would
 * give.
 */
#include <string.h>

#include "fuzz.h"
#include "runtimes/hotspot/jvm.h"

enum { FRAMES = 16, LEAST_BYTES = 256, HEAP_END = 1 << 16 };

static const uint8_t *memory;
static size_t memory_bytes;

static bool read_memory(struct runtime_process *process, uint64_t address, void *data,
			size_t size_bytes)
{
	for (size_t i = 0; i < size_bytes; i++)
		((uint8_t *)data)[i] = memory[(address + i) % memory_bytes];
	return address <= INT64_MAX;
}

static void read_tables(void)
{
	static const struct vm_tables tables = {
		.fields = {.entries = 0,
			   .stride = 8,
			   .type_name = 16,
			   .field_name = 24,
			   .value = 32,
			   .address = 40},
		.types = {.entries = 48, .stride = 56, .type_name = 64, .value = 72},
	};
	struct jvm jvm = {.read = read_memory};
	struct error err;

	jvm_load(&jvm, &tables, 0, &err);
}

static void walk(struct jvm *jvm, const struct user_context *context)
{
	static struct call_chain chain;
	static struct raw_stack raw = {.time_ns = UINT64_MAX};
	struct runtime_stack stack = {.raw = &raw, .context = context, .chain = &chain};
	struct bytes packed = {0};

	chain.frames[0] = (struct unwind_frame){.pc = jvm_number(jvm, VM_ITEMS + 2, 2),
						.sp = jvm_number(jvm, VM_ITEMS + 4, 1),
						.fp.unread = jvm_number(jvm, VM_ITEMS + 5, 1),
						.is_interrupted = memory[VM_ITEMS + 6] & 1};
	for (chain.depth = 1; chain.depth < FRAMES; chain.depth++) {
		chain.frames[chain.depth] = (struct unwind_frame){0};
		if (jvm_step(jvm, context, &chain.frames[chain.depth - 1],
			     &chain.frames[chain.depth]) != UNWIND_HAS_CALLER)
			break;
	}
	/* Even after a frame that leads nowhere, so that the first is named. */
	chain.depth = max_u64(chain.depth, 2);
	for (size_t i = 0; i < chain.depth; i++)
		jvm_pack_frame(jvm, &stack, i, &packed);
	vec_free(&packed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	if (size_bytes < LEAST_BYTES)
		return 0;
	struct user_context context = {.stack = {.bytes = data, .size_bytes = size_bytes}};
	struct jvm jvm = {
		.read = read_memory,
		.version = data[VM_ITEMS] % 32,
		.heaps = {{.end = HEAP_END, .segment_map = VM_ITEMS + 7, .segment_shift = 7}},
		.heap_count = 1};

	memory = data;
	memory_bytes = size_bytes;
	if (data[VM_ITEMS + 1] == 1)
		read_tables();
	for (int item = 0; item < VM_ITEMS; item++) {
		jvm.items[item] = data[item];
		jvm.has_item[item] = item < VM_FIRST_OPTIONAL || data[item];
	}
	/* The second time, what was cached is checked against memory that has changed. */
	for (int round = 0; round < 2 && jvm_has_usable_layout(&jvm); round++) {
		jvm.now_ns += NS_PER_S;
		walk(&jvm, &context);
		memory_bytes -= data[VM_ITEMS + 1] / 2;
	}
	jvm_forget_code(&jvm);
	jvm_forget_methods(&jvm);
	return 0;
}
