/* Rust's types, read from DWARF as they are needed. The DWARF is untrusted, so they may have
 * cycles. */
#pragma once

#include "base/dict.h"
#include "symbols/elf_file.h"

enum rust_kind {
	RUST_OPAQUE,
	RUST_STRUCT,
	RUST_UNION,
	RUST_ENUM,    /* also the state of an async function or block */
	RUST_POINTER, /* shared or raw */
	RUST_OWNER,   /* a Box or &mut */
	RUST_POLLED,  /* a Box or &mut of a dyn Future, Stream or Body */
};

/* Of an enum, each member is a variant: a struct at the same address. */
struct rust_member {
	const char *name;
	struct rust_type *type;
	uint64_t offset;
	uint64_t tag;
	bool has_tag; /* the variant without one has all other values */
	const char *file;
	uint32_t line;
};

/* Only what rust_type_load() returns is filled in. It lasts as long as its struct rust_types. */
struct rust_type {
	const char *name; /* with its path, and without generic arguments */
	enum rust_kind kind;
	uint64_t size_bytes;
	VEC(struct rust_member) members;
	struct rust_type *target; /* of a pointer, or NULL */
	uint64_t tag_offset;
	uint64_t tag_bytes;
	struct future_notes {
		const char *frame_name;
		uint8_t wait; /* enum task_wait */
		bool is_made;
		bool is_coroutine;
		bool is_server;
		bool may_wait;	   /* something in it is a known future */
	} notes;		   /* kept by futures.c */
	struct rust_debug *unread; /* where it is still to be read from, or NULL */
};

/* The types of one binary. A zeroed one has none. */
struct rust_types {
	struct rust_debug *debug;
	struct dict names;
	/* By the address of a poll function as linked: the struct rust_type of its task or future.
	 */
	struct map cells;
	struct map polled;
};

/* Opens the file anew, so that the types outlast it. False if it has no DWARF. */
bool rust_types_open(struct rust_types *types, const struct elf_file *file, const char *path);
void rust_types_close(struct rust_types *types);

struct rust_type *rust_type_load(struct rust_type *type) __attribute__((returns_nonnull));

struct rust_thread_local {
	struct rust_type *type;
	uint64_t offset; /* in the binary's thread-local storage */
};

/* The first variable in a crate's namespace, or below it, that accept takes. Its type is NULL if
 * none. */
struct rust_thread_local rust_find_thread_local(struct rust_types *types, const char *crate,
						const char *path,
						bool (*accept)(struct rust_type *type));
/* Tokio's Cell<T, S>, given the address of its raw::poll<T, S>; or NULL. */
struct rust_type *rust_cell_of(struct rust_types *types, uint64_t poll);
/* T, given the address of a function whose first parameter is a Pin<&mut T>; or NULL. */
struct rust_type *rust_polled_by(struct rust_types *types, uint64_t poll);
