/* Events: what a program asks user space to print or do. */
#include "base/units.h"
#include "script/codegen/generate.h"

enum { MAX_JOINED = 64, MAX_JOINED_BYTES = 8192 };

#define STAMP(event, field) place_plus(event, 8 + offsetof(struct event_stamp, field))

static bool needs_stamp(const struct emitter *emitter)
{
	return emitter->script->options.stamps_events &&
	       emitter->point->provider->trigger == TRIGGER_KERNEL;
}

/* The bytes before an event's own fields. */
static size_t head_bytes(const struct emitter *emitter)
{
	return 8 + (needs_stamp(emitter) ? sizeof(struct event_stamp) : 0);
}

static void generate_stamp(struct emitter *emitter, struct place event)
{
	emit_helper(emitter, BPF_FUNC_ktime_get_ns);
	emit_store(emitter, STAMP(event, time_ns), R0);
	emit_helper(emitter, BPF_FUNC_get_smp_processor_id);
	emit_store(emitter, STAMP(event, cpu), R0);
	emit_copy(emitter, STAMP(event, ids), generate_ids(emitter), 8);
}

void generate_event_start(struct emitter *emitter, struct place event, struct action action)
{
	struct script *script = emitter->script;

	emit_store_number(emitter, event, script->actions.count);
	list_push(script, &script->actions, script_keep(script, mem_copy(&action, sizeof(action))));
}

/*
 * Waking the reader costs more than all the rest, so it polls instead. It is woken only by what is
 * urgent, and by the event that takes the ring past an eighth full.
 */
void generate_event_send(struct emitter *emitter, struct place event, enum delivery delivery)
{
	int chosen = label_new(emitter);
	int sent = label_new(emitter);

	emit_op_number(emitter, BPF_MOV, R4, BPF_RB_FORCE_WAKEUP);
	if (delivery == DELIVERY_PLAIN) {
		emit_op(emitter, BPF_MOV, R_HELD, R3);
		emit_map(emitter, R1, MAP_RING);
		emit_op_number(emitter, BPF_MOV, R2, BPF_RB_AVAIL_DATA);
		emit_helper(emitter, BPF_FUNC_ringbuf_query);
		emit_op(emitter, BPF_MOV, R3, R_HELD);
		emit_op_number(emitter, BPF_MOV, R1, ring_bytes(emitter->script) / 8);
		emit_op(emitter, BPF_SUB, R1, R0);
		/* Linux 6.12 forgets R3's bounds when a copy of it plus a constant is compared. */
		emit_op_number(emitter, BPF_MOV, R2, 2 * BPF_RINGBUF_HDR_SZ);
		emit_op(emitter, BPF_ADD, R2, R3);
		emit_op_number(emitter, BPF_MOV, R4, BPF_RB_NO_WAKEUP);
		emit_jump(emitter, BPF_JGT, R1, R2, chosen);
		emit_op_number(emitter, BPF_MOV, R4, BPF_RB_FORCE_WAKEUP);
	}
	label_here(emitter, chosen);
	emit_map(emitter, R1, MAP_RING);
	emit_pointer(emitter, R2, event);
	emit_helper(emitter, BPF_FUNC_ringbuf_output);
	if (delivery == DELIVERY_NUDGE)
		return;
	emit_jump_number(emitter, BPF_JEQ, R0, 0, sent);
	emit_count(emitter, STATE(lost_events));
	label_here(emitter, sent);
}

/*
 * Reads the string at R3, of at most R2 bytes, to the event's end. That is kept in the scratch
 * buffer, where the verifier does not follow it, so each string is verified once.
 */
static void append_string(struct emitter *emitter, struct place event, struct place length,
			  size_t most_before)
{
	emit_load(emitter, 8, R_HELD, length);
	emit_clamp(emitter, R_HELD, (int32_t)most_before);
	emit_pointer(emitter, R1, event);
	emit_op(emitter, BPF_ADD, R1, R_HELD);
	emit_read_registers(emitter, true);
	emit_pointer(emitter, R1, event);
	emit_op(emitter, BPF_ADD, R1, R_HELD);
	generate_cut_mark(emitter, place_at(R1, 0), emitter->script->config.printed_string_length);
	int read = label_new(emitter);

	/* A read that fails leaves an empty string. */
	emit_jump_number(emitter, BPF_JSGT, R0, 0, read);
	emit_op_number(emitter, BPF_MOV, R0, 1);
	label_here(emitter, read);
	emit_op(emitter, BPF_ADD, R0, R_HELD);
	emit_store(emitter, length, R0);
}

static void send_with_tail(struct emitter *emitter, struct place event, struct place length,
			   size_t most_bytes)
{
	emit_load(emitter, 8, R3, length);
	emit_clamp(emitter, R3, (int32_t)most_bytes);
	generate_event_send(emitter, event, DELIVERY_PLAIN);
}

static bool goes_in_tail(const struct node *node)
{
	return node->kind == NODE_CALL && is_same(node->name, "str") && !node->is.text;
}

void generate_event(struct emitter *emitter, struct action action, struct node *const *values,
		    size_t count)
{
	const struct config *config = &emitter->script->config;
	size_t string_bytes = string_room(config, config->printed_string_length);
	size_t tail_bytes = 0;

	action.is_stamped = needs_stamp(emitter);
	action.fixed_bytes = head_bytes(emitter);
	for (size_t i = 0; i < count; i++) {
		struct action_field field = {.type = values[i]->is.type,
					     .offset = action.fixed_bytes,
					     .text = values[i]->is.text,
					     .is_in_tail = goes_in_tail(values[i])};

		list_push(emitter->script, &action.fields, field);
		if (field.is_in_tail)
			tail_bytes += string_bytes;
		else if (!field.text)
			action.fixed_bytes += type_slot_bytes(field.type);
	}
	struct place event = (tail_bytes ? frame_take_scratch
					 : frame_take)(emitter, action.fixed_bytes + tail_bytes);
	struct place length = tail_bytes ? frame_take_scratch(emitter, 8) : event;
	size_t most_bytes = action.fixed_bytes;

	if (tail_bytes)
		emit_store_number(emitter, length, action.fixed_bytes);
	for (size_t i = 0; i < count; i++) {
		const struct action_field *field = &action.fields.items[i];

		if (field->is_in_tail) {
			generate_string_source(emitter, values[i], config->printed_string_length);
			append_string(emitter, event, length, most_bytes);
			most_bytes += string_bytes;
		} else if (!field->text) {
			generate_into(emitter, values[i], place_plus(event, field->offset),
				      field->type);
		}
	}
	generate_event_start(emitter, event, action);
	if (action.is_stamped)
		generate_stamp(emitter, event);
	if (tail_bytes) {
		send_with_tail(emitter, event, length, most_bytes);
	} else {
		emit_op_number(emitter, BPF_MOV, R3, action.fixed_bytes);
		generate_event_send(emitter, event,
				    action.kind == ACTION_EXIT ? DELIVERY_NUDGE : DELIVERY_PLAIN);
	}
}

void generate_join(struct emitter *emitter, const struct node *list, const char *separator)
{
	const struct config *config = &emitter->script->config;
	size_t string_bytes = string_room(config, config->printed_string_length);
	struct place event = frame_take_scratch(emitter, MAX_JOINED_BYTES + string_bytes);
	struct place length = frame_take_scratch(emitter, 8);
	struct place is_cut = place_plus(event, 8);
	int whole = label_new(emitter);
	int send = label_new(emitter);

	generate_scalar(emitter, list);
	struct place start = frame_save(emitter);

	generate_event_start(
		emitter, event,
		(struct action){.kind = ACTION_JOIN, .text = separator, .fixed_bytes = 16});
	emit_store_number(emitter, length, 16);
	emit_store_number(emitter, is_cut, true);
	for (size_t i = 0;; i++) {
		emit_load(emitter, 8, R0, start);
		emit_op_number(emitter, BPF_ADD, R0, 8 * i);
		emit_read_scalar(emitter, 8);
		emit_jump_number(emitter, BPF_JEQ, R0, 0, whole);
		if (i == MAX_JOINED)
			break;
		emit_load(emitter, 8, R1, length);
		emit_jump_number(emitter, BPF_JGT, R1, MAX_JOINED_BYTES, send);
		emit_op(emitter, BPF_MOV, R3, R0);
		emit_op_number(emitter, BPF_MOV, R2, config->printed_string_length + 2);
		append_string(emitter, event, length, MAX_JOINED_BYTES);
	}
	emit_goto(emitter, send);
	label_here(emitter, whole);
	emit_store_number(emitter, is_cut, false);
	label_here(emitter, send);
	send_with_tail(emitter, event, length, MAX_JOINED_BYTES + string_bytes);
}
