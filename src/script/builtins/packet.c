/* skboutput(). It copies the packet's linear part, which needs no helper and so works in any probe.
 */
#include <time.h>

#include "script/codegen/generate.h"

#define EVENT(place, field) place_plus(place, offsetof(struct packet_event, field))

enum { MAX_PACKET_BYTES = 16384 };

static const struct type *check_packet(struct checker *checker, struct node *call)
{
	struct node **items = call->items.items;

	check_text(checker, items[0]);
	check_pointer_to(checker, items[1], "struct sk_buff");
	check_scalar(checker, items[2]);
	if (check_constant(checker, items[3]) > MAX_PACKET_BYTES)
		fail(checker->script, items[3]->at, "the offset may be at most %d",
		     MAX_PACKET_BYTES);
	return type_integer(4, true);
}

static void load_field(struct emitter *emitter, struct place buffer, const char *name)
{
	emit_load(emitter, 8, R0, buffer);
	generate_kernel_field(emitter, "struct sk_buff", name);
}

/* R0 becomes what is left of it after the offset. */
static void skip_offset(struct emitter *emitter, uint64_t offset, int empty_label)
{
	emit_jump_number(emitter, BPF_JLE, R0, (int32_t)offset, empty_label);
	emit_op_number(emitter, BPF_SUB, R0, offset);
}

/* Stores how many bytes are asked for and lie in the linear part, after the offset. */
static void count_bytes(struct emitter *emitter, const struct node *call, struct place buffer,
			struct place count, int empty_label)
{
	int fewer = label_new(emitter);

	generate_scalar(emitter, call->items.items[2]);
	struct place asked = frame_save(emitter);

	load_field(emitter, buffer, "data_len");
	emit_store(emitter, count, R0);
	load_field(emitter, buffer, "len");
	emit_load(emitter, 8, R1, count);
	emit_op(emitter, BPF_SUB, R0, R1);
	emit_load(emitter, 8, R1, asked);
	emit_jump(emitter, BPF_JLE, R0, R1, fewer);
	emit_op(emitter, BPF_MOV, R0, R1);
	label_here(emitter, fewer);
	skip_offset(emitter, call->items.items[3]->is.value, empty_label);
	emit_store(emitter, count, R0);
}

static void emit_packet(struct emitter *emitter, const struct node *call, struct place result)
{
	uint64_t offset = call->items.items[3]->is.value;
	struct place event =
		frame_take_scratch(emitter, sizeof(struct packet_event) + MAX_PACKET_BYTES);
	struct place count = frame_take_scratch(emitter, 8);
	int empty = label_new(emitter);
	int done = label_new(emitter);

	generate_scalar(emitter, call->items.items[1]);
	struct place buffer = frame_save(emitter);

	count_bytes(emitter, call, buffer, count, empty);
	generate_event_start(emitter, event,
			     (struct action){.kind = ACTION_PACKET,
					     .at = call->at,
					     .text = call->items.items[0]->is.text});
	generate_time(emitter, CLOCK_BOOTTIME);
	emit_store(emitter, EVENT(event, time_ns), R0);
	load_field(emitter, buffer, "len");
	skip_offset(emitter, offset, empty);
	emit_store(emitter, EVENT(event, length), R0);
	load_field(emitter, buffer, "data");
	emit_pointer(emitter, R3, place_at(R0, offset));
	emit_load(emitter, 8, R_HELD, count);
	emit_clamp(emitter, R_HELD, MAX_PACKET_BYTES);
	emit_op(emitter, BPF_MOV, R2, R_HELD);
	emit_pointer(emitter, R1, EVENT(event, bytes));
	emit_helper(emitter, BPF_FUNC_probe_read_kernel);
	emit_jump_number(emitter, BPF_JNE, R0, 0, done);
	emit_pointer(emitter, R3, place_at(R_HELD, sizeof(struct packet_event)));
	generate_event_send(emitter, event, DELIVERY_PLAIN);
	emit_goto(emitter, done);
	label_here(emitter, empty);
	emit_op_number(emitter, BPF_MOV, R0, 0);
	label_here(emitter, done);
	emit_wrap(emitter, call->is.type);
}

const struct builtin packet_builtins[] = {
	{.name = "skboutput",
	 .least_arguments = 4,
	 .most_arguments = 4,
	 .check = check_packet,
	 .emit = emit_packet},
	{0},
};
