/* The heap of a Node process, and the addresses that its stacks held: see image.h. */
#include "base/units.h"
#include "fuzz.h"
#include "image.h"
#include "runtimes/v8/code.h"
#include "runtimes/v8/positions.h"

static void look_up(struct v8_heap *heap, const struct image_record *record, struct bytes *packed)
{
	uint64_t address = record->address;
	const struct v8_code *code =
		record->kind == IMAGE_V8_CODE ? v8_code_at(heap, address) : NULL;

	if (code && address - code->header.start >= code->header.size_bytes)
		abort();
	if (code && code->tier == V8_TIER_OPTIMISED)
		v8_code_pack(heap, code, address, packed);
	const struct v8_bytecode *bytecode = v8_bytecode_at(heap, code ? code->bytecode : address,
							    (const uint64_t *)(record + 1),
							    record->size_bytes / sizeof(uint64_t));

	if (!bytecode)
		return;
	int64_t offset = code ? v8_baseline_offset(heap->layout, &code->positions, &bytecode->code,
						   address - code->header.start)
			      : (int64_t)bytecode->code.count / 2;

	v8_function_pack(bytecode->function,
			 v8_position_at(heap->layout, &bytecode->positions, offset), false, packed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	struct image image;
	struct v8_heap heap = {.process = &image.process};
	struct bytes packed = {0};

	image_open(&image, data, size_bytes);
	vec_for_each(record, &image.records)
		if ((*record)->kind == IMAGE_V8)
			heap.layout = image_layout(*record, sizeof(*heap.layout));
	/* The second time, what was kept must be checked again. */
	for (int round = 0; round < 2 && heap.layout; round++) {
		heap.stack_ns = round ? UINT64_MAX : 0;
		vec_for_each(record, &image.records)
			if ((*record)->kind == IMAGE_V8_CODE ||
			    (*record)->kind == IMAGE_V8_BYTECODE)
				look_up(&heap, *record, &packed);
	}
	v8_heap_forget(&heap);
	vec_free(&packed);
	image_close(&image);
	return 0;
}
