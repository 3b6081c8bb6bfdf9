/*
 * What the arguments of the common syscalls mean. The recorder works out from this what to copy,
 * and the decoder how to print it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/args.h"

/* Applies where the masked bits have this value. A list of these ends with a zeroed one. */
struct constant {
	const char *name;
	uint64_t value;
	uint64_t mask;
};

enum arg_kind {
	/* Values, in a register or a field: */
	ARG_SIGNED,
	ARG_UNSIGNED,
	ARG_HEX,
	ARG_ADDRESS,
	ARG_NAMED, /* flags or an enumeration */
	ARG_MODE,
	ARG_FD,
	ARG_SIGNAL,
	ARG_SIGNAL_SET,
	ARG_WAIT_STATUS,
	ARG_LIMIT,
	ARG_DEVICE,
	ARG_MORE,   /* stands for what is not shown */
	ARG_UNUSED, /* an argument that the call ignores */
	/* Only in memory: */
	ARG_CHARS,
	ARG_STRUCT,
	/* Addresses of what is copied: */
	ARG_POINTER, /* to one target */
	ARG_ARRAY,   /* of targets */
	ARG_PATH,
	ARG_STRING,
	ARG_STRINGS,
	ARG_BUFFER,
	ARG_RANDOM_BYTES,
	ARG_IOVEC,
	ARG_MSGHDR,
	ARG_SOCKADDR, /* coming out, its count is the address of its length */
	ARG_OPTION,   /* of a socket: an int, or bytes; counted like ARG_SOCKADDR */
	ARG_FD_SET,
};

enum direction { GOES_IN = 1, COMES_OUT = 2, GOES_BOTH_WAYS = 3 };

struct field;

struct arg_type {
	enum arg_kind kind;
	uint16_t bytes;	   /* 0 for a word */
	uint16_t bytes_32; /* in a 32-bit program, if that differs */
	enum direction direction;
	uint8_t count_from; /* an argument's index, FROM_RESULT, or FROM_NOWHERE for a pair */
	const struct constant *constants; /* for any value, the ones that have a name */
	const struct field *fields;
	const struct arg_type *target;
	const struct arg_type *on_arm64; /* takes its place there */
};

/* A list of these ends with a zeroed one. */
struct field {
	const char *name;
	const struct arg_type *type;
	uint16_t offset;
	uint16_t offset_32;
	enum { SHOWN_ALWAYS, SHOWN_UNLESS_ZERO, SHOWN_INSTEAD_OF_NEXT } shown;
};

struct call_form {
	const char *name;
	const struct arg_type *args[CALL_ARGS];
	const struct arg_type *result; /* NULL for a plain number */
	/* The form applies if these bits of that argument have this value. */
	uint8_t selector_from;
	uint32_t selector_mask;
	uint32_t selector_value;
	bool is_64_bit_only; /* the 32-bit call of that name takes other arguments */
};

/* What decoding must know of the traced program's machine. */
struct call_abi {
	uint8_t word_bytes;
	bool is_arm64;
};

/*
 * The first of the call's forms. The others follow it, up to one without a selector. A call that
 * is not described gets a form of six numbers whose name is NULL.
 */
const struct call_form *call_forms(const char *name, struct call_abi abi);

static inline const struct call_form *call_form_select(const struct call_form *form,
						       const uint64_t args[CALL_ARGS])
{
	while ((args[form->selector_from] & form->selector_mask) != form->selector_value)
		form++;
	return form;
}

static inline const struct arg_type *arg_type_on(const struct arg_type *type, struct call_abi abi)
{
	return abi.is_arm64 && type->on_arm64 ? type->on_arm64 : type;
}

static inline size_t arg_type_bytes(const struct arg_type *type, struct call_abi abi)
{
	type = arg_type_on(type, abi);
	if (abi.word_bytes == 4 && type->bytes_32)
		return type->bytes_32;
	return type->bytes ? type->bytes : abi.word_bytes;
}
