/* Results, with the descriptors that poll and select found ready. */
#include "analysis/tools/decode/printer.h"
#include "trace/calls/notation.h"

static void put_ready_polls(struct printer *printer, uint64_t address)
{
	enum { POLL_FD_BYTES = 8, REVENTS_OFFSET = 6 };
	struct pieces found = find_piece(printer, PIECE_MEMORY, address);
	int64_t shown = 0;

	put_text(printer, " ([");
	for (size_t at = 0; at + POLL_FD_BYTES <= found.size_bytes; at += POLL_FD_BYTES) {
		uint64_t events = load_number(found.data + at + REVENTS_OFFSET, 2);

		if (!events)
			continue;
		put_text(printer, shown++ ? ", {fd=" : "{fd=");
		put_signed(printer, (int32_t)load_number(found.data + at, 4));
		put_text(printer, ", revents=");
		put_value(printer, &poll_events_type, events);
		put_text(printer, "}");
	}
	if (shown < printer->call->result)
		put_text(printer, shown ? ", ..." : "...");
	put_text(printer, "])");
}

static bool is_all_zero(struct pieces set)
{
	for (size_t i = 0; i < set.size_bytes; i++)
		if (set.data[i])
			return false;
	return true;
}

static void put_ready_sets(struct printer *printer)
{
	static const char *const names[] = {"in ", "out ", "except "};
	const uint64_t *args = printer->call->args;
	bool has_any = false;

	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		struct pieces set = find_piece(printer, PIECE_MEMORY, args[i + 1]);

		if (is_all_zero(set))
			continue;
		put_text(printer, has_any ? ", " : " (");
		put_text(printer, names[i]);
		put_fd_set(printer, args[i + 1], (uint32_t)args[0]);
		has_any = true;
	}
	put_text(printer, has_any ? ")" : "");
}

void decode_result(struct bytes *text, const struct recorded_call *call)
{
	const struct call_form *form = call->form;
	struct printer printer = {.text = text, .call = call, .is_after = true};
	bool polls = form->args[0] && form->args[0]->direction == GOES_BOTH_WAYS;
	bool selects = form->args[1] && form->args[1]->kind == ARG_FD_SET;

	if (form->result && form->result->kind == ARG_NAMED) {
		put_hex(&printer, call->result);
		put_text(&printer, " (flags ");
		put_value(&printer, form->result, call->result);
		put_text(&printer, ")");
	} else {
		put_value(&printer, form->result ? form->result : LONG, call->result);
	}
	if ((polls || selects) && !call->result)
		put_text(&printer, " (Timeout)");
	else if (polls)
		put_ready_polls(&printer, call->args[0]);
	else if (selects)
		put_ready_sets(&printer);
}
