/* The shorthand that the tables of calls are written in, and what those tables share. */
#pragma once

#include "trace/calls/call.h"

// clang-format off
#define FLAG(name) {#name, (name), (name)}
#define EXACTLY(name) {#name, (uint32_t)(name), UINT64_MAX}
#define WITHIN(mask, name) {#name, (name), (mask)}
/* For constants that this machine's headers may lack, or give another value. */
#define FLAG_AT(name, value) {#name, (value), (value)}
#define EXACTLY_AT(name, value) {#name, (value), UINT64_MAX}

#define TYPE(...) (&(const struct arg_type){__VA_ARGS__})
#define CONSTANTS(...) .constants = (const struct constant[]){__VA_ARGS__, {0}}
#define NAMED(...) ARG_NAMED, 4, CONSTANTS(__VA_ARGS__)
#define STRUCT(size, size_32, ...) \
	ARG_STRUCT, (size), (size_32), .fields = (const struct field[]){__VA_ARGS__, {0}}
#define AND_MORE {"", MORE}
// clang-format on

#define SHORT TYPE(ARG_UNSIGNED, 2)
#define INT TYPE(ARG_SIGNED, 4)
#define UINT TYPE(ARG_UNSIGNED, 4)
#define LONG TYPE(ARG_SIGNED)
#define SIZE TYPE(ARG_UNSIGNED)
#define I64 TYPE(ARG_SIGNED, 8)
#define U64 TYPE(ARG_UNSIGNED, 8)
#define HEX TYPE(ARG_HEX)
#define ADDRESS TYPE(ARG_ADDRESS)
#define MODE TYPE(ARG_MODE, 2)
#define FD TYPE(ARG_FD, 4)
#define SIGNAL TYPE(ARG_SIGNAL, 4)
#define SIGNAL_SET TYPE(ARG_SIGNAL_SET, 8)
#define MORE TYPE(ARG_MORE, 1)

#define PATH TYPE(ARG_PATH, .direction = GOES_IN)
#define STRING TYPE(ARG_STRING, .direction = GOES_IN)
#define IN(type) TYPE(ARG_POINTER, .direction = GOES_IN, .target = (type))
#define OUT(type) TYPE(ARG_POINTER, .direction = COMES_OUT, .target = (type))
#define IN_OUT(type) TYPE(ARG_POINTER, .direction = GOES_BOTH_WAYS, .target = (type))
#define COUNTED(kind, way, from) TYPE(kind, .direction = (way), .count_from = (from))
#define ARRAY(type, way, from)                                                                     \
	TYPE(ARG_ARRAY, .direction = (way), .count_from = (from), .target = (type))
#define BYTES_IN(from) COUNTED(ARG_BUFFER, GOES_IN, from)
#define BYTES_OUT COUNTED(ARG_BUFFER, COMES_OUT, FROM_RESULT)
#define FD_PAIR ARRAY(FD, COMES_OUT, FROM_NOWHERE)

#define WHEN_BITS(from, mask, value)                                                               \
	.selector_from = (from), .selector_mask = (mask), .selector_value = (value)
#define WHEN(from, value) WHEN_BITS(from, UINT32_MAX, value)
#define ONLY_64_BIT .is_64_bit_only = true

/* Each table ends with a zeroed form. */
extern const struct call_form file_calls[];
extern const struct call_form io_calls[];
extern const struct call_form socket_calls[];
extern const struct call_form process_calls[];
extern const struct call_form wait_calls[];

extern const struct arg_type open_flags_type;
extern const struct arg_type descriptor_flags_type;
extern const struct arg_type timespec_type;
extern const struct arg_type timeval_type;
extern const struct arg_type address_family_type;
extern const struct arg_type message_flags_type;
extern const struct arg_type poll_events_type;
