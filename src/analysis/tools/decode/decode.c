/* Arguments, by their types. What was not recorded is shown as its address. */
#include "analysis/tools/decode/printer.h"
#include "base/units.h"
#include "trace/calls/notation.h"

static void put_object(struct printer *printer, const struct arg_type *type, const uint8_t *data);

static void put_struct(struct printer *printer, const struct field *field, const uint8_t *data)
{
	struct call_abi abi = printer->call->abi;

	for (const char *separator = "{"; field->name; field++) {
		const uint8_t *place =
			data + (abi.word_bytes == 4 ? field->offset_32 : field->offset);

		if (field->shown != SHOWN_ALWAYS &&
		    !load_number(place, arg_type_bytes(field->type, abi)))
			continue;
		put_text(printer, separator);
		put_text(printer, field->name);
		put_text(printer, *field->name ? "=" : "");
		put_object(printer, field->type, place);
		separator = ", ";
		field += field->shown == SHOWN_INSTEAD_OF_NEXT;
	}
	put_text(printer, "}");
}

static void put_object(struct printer *printer, const struct arg_type *type, const uint8_t *data)
{
	size_t size_bytes = arg_type_bytes(type, printer->call->abi);

	if (type->kind == ARG_STRUCT)
		put_struct(printer, arg_type_on(type, printer->call->abi)->fields, data);
	else if (type->kind == ARG_CHARS)
		put_quoted(printer, data, strnlen((const char *)data, size_bytes), false);
	else
		put_value(printer, type, load_number(data, size_bytes));
}

static struct printer as_returned(const struct printer *printer)
{
	return (struct printer){.text = printer->text, .call = printer->call, .is_after = true};
}

static void put_pointer(struct printer *printer, const struct arg_type *type, uint64_t address)
{
	const struct arg_type *target = type->target;
	size_t size_bytes = arg_type_bytes(target, printer->call->abi);
	const uint8_t *data = find_memory(printer, address, size_bytes);
	bool has_own_brackets = target->kind == ARG_STRUCT || target->kind == ARG_SIGNAL_SET;

	if (!data) {
		put_address(printer, address);
		return;
	}
	put_text(printer, has_own_brackets ? "" : "[");
	put_object(printer, target, data);
	if (type->direction == GOES_BOTH_WAYS) {
		struct printer after = as_returned(printer);
		const uint8_t *changed = find_memory(&after, address, size_bytes);

		if (changed && memcmp(changed, data, size_bytes) != 0) {
			put_text(printer, " => ");
			put_object(&after, target, changed);
		}
	}
	put_text(printer, has_own_brackets ? "" : "]");
}

static void put_array(struct printer *printer, const struct arg_type *item, uint64_t address,
		      uint64_t count)
{
	size_t item_bytes = arg_type_bytes(item, printer->call->abi);
	struct pieces found = find_piece(printer, PIECE_MEMORY, address);
	size_t shown = min_u64(count, found.size_bytes / item_bytes);

	if (!address || (count && !shown)) {
		put_address(printer, address);
		return;
	}
	put_text(printer, "[");
	for (size_t i = 0; i < shown; i++) {
		put_text(printer, i ? ", " : "");
		put_object(printer, item, found.data + i * item_bytes);
	}
	put_text(printer, shown < count ? ", ...]" : "]");
}

static void put_string(struct printer *printer, uint64_t address, size_t limit)
{
	struct pieces found = find_piece(printer, PIECE_STRING, address);

	if (!found.data) {
		put_address(printer, address);
		return;
	}
	size_t length = strnlen((const char *)found.data, found.size_bytes);

	put_quoted(printer, found.data, min_u64(length, limit),
		   length > limit || length == found.size_bytes);
}

/* What the kernel wrote, which ends with a NUL for getcwd and without one for readlink. */
static void put_returned_path(struct printer *printer, uint64_t address, uint64_t length)
{
	const uint8_t *data = find_memory(printer, address, length);

	if (data)
		put_quoted(printer, data, strnlen((const char *)data, length), false);
	else
		put_address(printer, address);
}

static void put_strings(struct printer *printer, uint64_t address)
{
	size_t word = printer->call->abi.word_bytes;
	struct pieces list = find_piece(printer, PIECE_MEMORY, address);

	if (list.size_bytes < word) {
		put_address(printer, address);
		return;
	}
	put_text(printer, "[");
	for (size_t offset = 0; offset + word <= list.size_bytes; offset += word) {
		uint64_t string = load_number(list.data + offset, word);

		if (!string) {
			put_text(printer, "]");
			return;
		}
		put_text(printer, offset ? ", " : "");
		put_string(printer, string, printer->call->string_limit);
	}
	put_text(printer, ", ...]");
}

static void put_random_bytes(struct printer *printer, uint64_t address, uint64_t length)
{
	struct pieces found = find_piece(printer, PIECE_MEMORY, address);
	size_t shown = min_u64(min_u64(length, found.size_bytes), printer->call->string_limit);

	if (!found.data) {
		put_address(printer, address);
		return;
	}
	put_text(printer, "\"");
	for (size_t i = 0; i < shown; i++)
		bytes_printf(printer->text, "\\x%02x", found.data[i]);
	put_text(printer, shown < length ? "\"..." : "\"");
}

void put_fd_set(struct printer *printer, uint64_t address, uint64_t count)
{
	struct pieces found = find_piece(printer, PIECE_MEMORY, address);
	const char *separator = "";

	if (!found.data) {
		put_address(printer, address);
		return;
	}
	put_text(printer, "[");
	for (size_t fd = 0; fd < min_u64(count, 8 * found.size_bytes); fd++) {
		if (!(found.data[fd / 8] >> fd % 8 & 1))
			continue;
		put_text(printer, separator);
		put_unsigned(printer, fd);
		separator = " ";
	}
	put_text(printer, count > 8 * found.size_bytes ? " ...]" : "]");
}

/* The kernel says how long its answer is, but writes only as much as there was room for. */
static uint64_t written_length(const struct printer *printer, uint64_t address)
{
	const uint8_t *room = find_memory(&(struct printer){.call = printer->call}, address, 4);
	const uint8_t *needed = find_memory(printer, address, 4);

	return room && needed ? min_u64(load_number(room, 4), load_number(needed, 4)) : 0;
}

static uint64_t count_of(const struct printer *printer, const struct arg_type *type)
{
	const struct recorded_call *call = printer->call;

	if (type->count_from == FROM_NOWHERE)
		return 2;
	if (type->count_from == FROM_RESULT)
		return call->result;
	uint64_t count = call->args[type->count_from];

	if (printer->is_after && (type->kind == ARG_SOCKADDR || type->kind == ARG_OPTION))
		return written_length(printer, count);
	return type->kind == ARG_BUFFER ? count : (uint32_t)count;
}

static void put_copied(struct printer *printer, const struct arg_type *type, uint64_t address)
{
	uint64_t count = count_of(printer, type);
	uint64_t filled_bytes = printer->is_after ? (uint64_t)printer->call->result : UINT64_MAX;

	if (type->kind == ARG_POINTER)
		put_pointer(printer, type, address);
	else if (type->kind == ARG_ARRAY)
		put_array(printer, type->target, address, count);
	else if (type->kind == ARG_PATH && printer->is_after)
		put_returned_path(printer, address, count);
	else if (type->kind == ARG_PATH || type->kind == ARG_STRING)
		put_string(printer, address,
			   type->kind == ARG_PATH ? MAX_PATH_BYTES : printer->call->string_limit);
	else if (type->kind == ARG_STRINGS)
		put_strings(printer, address);
	else if (type->kind == ARG_RANDOM_BYTES)
		put_random_bytes(printer, address, count);
	else if (type->kind == ARG_IOVEC)
		put_iovecs(printer, address, count, filled_bytes);
	else if (type->kind == ARG_MSGHDR)
		put_msghdr(printer, address, filled_bytes);
	else if (type->kind == ARG_SOCKADDR)
		put_sockaddr(printer, address, count);
	else if (type->kind == ARG_FD_SET)
		put_fd_set(printer, address, count);
	else if (type->kind == ARG_OPTION && count == sizeof(int))
		put_array(printer, INT, address, 1);
	else
		put_buffer(printer, address, count);
}

bool decode_argument(struct bytes *text, const struct recorded_call *call, size_t index)
{
	const struct arg_type *type = call->form->args[index];
	struct printer printer = {
		.text = text, .call = call, .is_after = type->direction == COMES_OUT};

	if (printer.is_after && !call->has_returned)
		return false;
	if (!type->direction)
		put_value(&printer, type, call->args[index]);
	else if (printer.is_after && call->result < 0)
		put_address(&printer, call->args[index]);
	else
		put_copied(&printer, type, call->args[index]);
	return true;
}
