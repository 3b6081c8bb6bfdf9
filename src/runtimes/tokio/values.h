/* Reads Rust's values, by their types, from a process that runs on. */
#pragma once

#include "runtimes/runtime.h"
#include "runtimes/tokio/types.h"

enum { RUST_BLOCK_BYTES = 1024, RUST_BLOCKS = 8 };

/* Set the first two; the rest starts as zeros. */
struct rust_reader {
	struct runtime_process *process;
	struct rust_types *types;
	/* A future's fields lie close together, so one read serves many. */
	uint64_t block_addresses[RUST_BLOCKS];
	uint8_t blocks[RUST_BLOCKS][RUST_BLOCK_BYTES];
};

/* The type is loaded. It is NULL if there is no such value, and each function passes that on. */
struct rust_value {
	struct rust_type *type;
	uint64_t address;
};

/* What is read from now on is fresh. */
void rust_reader_forget(struct rust_reader *reader);
/* An aligned word, or 0 if it cannot be read. */
uint64_t rust_word(struct rust_reader *reader, uint64_t address);

static inline struct rust_value rust_member_value(struct rust_value parent,
						  const struct rust_member *member)
{
	return (struct rust_value){.type = rust_type_load(member->type),
				   .address = parent.address + member->offset};
}

/* The variant that an enum has now, or NULL. */
const struct rust_member *rust_variant(struct rust_reader *reader, struct rust_value value);
/* A field of this very struct. */
struct rust_value rust_field(struct rust_value value, const char *name);
/* A field at any depth, but not behind a pointer. Without a reader, it may be in any variant. */
struct rust_value rust_find(struct rust_reader *reader, struct rust_value value, const char *name);
/* What the first pointer in the value points to, as through an Option and an Arc. */
struct rust_value rust_follow(struct rust_reader *reader, struct rust_value value);
/* The value behind a RUST_POLLED. */
struct rust_value rust_follow_polled(struct rust_reader *reader, struct rust_value value);
