/* The types of a script's values: its own, the C types that it declares, and the kernel's. */
#pragma once

#include "script/unit.h"

enum type_kind {
	TYPE_VOID,
	TYPE_INTEGER,
	TYPE_POINTER,
	TYPE_STRING, /* padded with NULs to the end of its slot, so it compares as bytes */
	TYPE_ARRAY,
	TYPE_RECORD,
	TYPE_TUPLE,
	TYPE_BUFFER, /* a 64-bit length, then the bytes */
	TYPE_INET,   /* a 64-bit family, then 16 bytes */
	TYPE_MAC,    /* 6 bytes */
	TYPE_KSYM,   /* an address */
	TYPE_USYM,   /* the id of a user stack of one frame */
	TYPE_KSTACK, /* an id: a hash of the frames, which reach user space once */
	TYPE_USTACK, /* the same */
	TYPE_TIME,   /* nanoseconds since boot, then the index of the format among the literals */
	TYPE_USER,   /* a uid */
	TYPE_CGROUP, /* an id, then the index of the pattern of hierarchies among the literals */
};

struct type_field {
	const char *name; /* empty for an anonymous struct or union */
	const struct type *type;
	uint32_t offset;
	uint8_t bit_shift; /* from offset to a bit field's lowest bit */
	uint8_t bit_count; /* 0 unless it is a bit field */
};

struct named_constant {
	const char *name;
	int64_t value;
	const struct type *type; /* of an enumerator; otherwise NULL */
};

struct enumerators {
	struct named_constant *items;
	size_t count;
	size_t capacity;
};

struct type {
	enum type_kind kind;
	const char *name; /* of a record, an enum or a type that only prints */
	size_t size_bytes;
	size_t align_bytes;
	size_t parts;	      /* how many others a walk through it meets */
	size_t literal_bytes; /* of a number in the script: the narrowest integer that holds it */
	bool is_signed;
	bool is_bool;
	bool is_float; /* a member of a struct that only takes up room */
	/* Made from unsigned values: it prints and compares with a sign, but divides without. */
	bool is_difference;
	bool is_char;	     /* plain char, an array of which is a string */
	bool is_literal;     /* an integer that takes on the signedness of those stored beside it */
	bool is_in_array;    /* a string that is a C array, and may fill it without a NUL */
	bool is_to_variable; /* a pointer from &, whose target grows with the variable's type */
	bool is_complete;    /* a record whose size and fields are known */
	bool is_being_read;  /* from DWARF, which could have it hold itself */
	enum stack_mode stack_mode;
	const struct btf *btf; /* where a kernel record or enum is described */
	uint32_t btf_id;
	void *die;			       /* where DWARF describes a record */
	const struct enumerators *enumerators; /* of an enum of the script's own */
	const struct type *target;	       /* of a pointer or an array */
	VEC(struct type_field) fields;
};

extern const struct type type_void, type_literal, type_char, type_bool, type_difference, type_inet;

const struct type *type_integer(size_t size_bytes, bool is_signed);
#define TYPE_INT64 type_integer(8, true)
#define TYPE_UINT64 type_integer(8, false)
const struct type *type_float(struct script *script, size_t size_bytes);
/* The type of a number in the script. It is 64 bits wide, and remembers how few would do. */
const struct type *type_of_literal(uint64_t value, bool is_negative);
/* The integer of those few bits, or else the type itself. */
const struct type *type_narrowest(const struct type *type);

struct type *type_new(struct script *script, struct type type);
const struct type *type_pointer(struct script *script, const struct type *target);
const struct type *type_array(struct script *script, const struct type *item, size_t count);
/* The same for one that the script asks for, which fails if it is too large. */
const struct type *type_checked_array(struct script *script, const struct type *item,
				      uint64_t count, struct position at);
/* The size includes the NUL. */
const struct type *type_string(struct script *script, size_t size_bytes);
const struct type *type_buffer(struct script *script, size_t content_bytes);
void type_add_to_tuple(struct script *script, struct type *tuple, const struct type *item);

static inline bool type_is_scalar(const struct type *type)
{
	return type->kind == TYPE_INTEGER || type->kind == TYPE_POINTER;
}

static inline bool type_is_enum(const struct type *type)
{
	return type->kind == TYPE_INTEGER && (type->btf || type->enumerators);
}

/* Whether it is a tuple such as (size=2, colour="red"), or the one that args gives. */
static inline bool type_has_names(const struct type *type)
{
	return type->kind == TYPE_TUPLE && type->fields.count && *type->fields.items->name;
}

/* The room that a value takes in a variable, a map or an event. A scalar is extended to fill it. */
static inline size_t type_slot_bytes(const struct type *type)
{
	return round_up(type->size_bytes + type->is_in_array, 8);
}

/* The item of a tuple that stands for this item of one that it can be joined with, or NULL. */
const struct type_field *type_counterpart(const struct type *tuple, const struct type *other,
					  size_t index);
/* A type that holds the values of both, which is the first if that will do; or NULL. */
const struct type *type_join(struct script *script, const struct type *first,
			     const struct type *second);
const char *type_name(struct script *script, const struct type *type);
/* The value with the type's width and sign, extended to 64 bits. */
uint64_t type_wrap(const struct type *type, uint64_t value);

/* What sizeof gives: literals count as narrow, and a tuple is laid out as a C struct. */
size_t type_sizeof(const struct type *type);

/* A built-in or declared type such as "uint8", "unsigned long" or "pid_t", or NULL. */
const struct type *type_known(struct script *script, const char *name);
/* The same, or else a typedef or a struct of the kernel's. */
const struct type *type_named(struct script *script, const char *name);
/* "struct NAME" or "union NAME", which is not looked up until type_complete(). */
struct type *type_record(struct script *script, const char *name);
/* Fails unless the type's size and fields can be known. Returns the type. */
const struct type *type_complete(struct script *script, const struct type *type,
				 struct position at);
/* Also looks inside anonymous members. Fails if there is no such field. */
struct type_field type_field(struct script *script, const struct type *record, const char *name,
			     struct position at);

/* The kernel's types. */
struct btf *kernel_btf(struct script *script, struct position at);
/* The kernel's at index 0, then those of its modules, then NULL. */
const struct module_btf *module_btf(struct script *script, size_t index, struct position at);
/* The ids before this one are the kernel's, which a module shares. */
uint32_t module_first_id(const struct btf *btf);
const struct type *type_from_btf(struct script *script, const struct btf *btf, uint32_t id);
/* Returns false past the last one. */
bool type_enumerator_at(const struct type *type, size_t index, struct named_constant *constant);
/* The name of an enum's value, or NULL. */
const char *type_enumerator(const struct type *type, uint64_t value);

/* The types of the programs that probes name. Finding gives NULL if there is no such record. */
const struct type *dwarf_find_record(struct script *script, const char *name,
				     bool is_in_debug_file);
void dwarf_complete(struct script *script, struct type *record, struct position at);

/* A constant such as AF_INET: the script's, one of the built-in ones, or a kernel enumerator. */
bool constant_find(struct script *script, struct near_miss *name, struct named_constant *found);
bool constant_find_in_kernel(struct script *script, struct near_miss *name,
			     struct named_constant *found);
