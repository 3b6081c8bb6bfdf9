#include "runtimes/tokio/values.h"

enum { MAX_NESTING = 24, MAX_VISITS = 4096 };
/* Offsets in the table of a trait object. */
enum { VTABLE_SIZE = 8, VTABLE_FIRST_METHOD = 24 };

void rust_reader_forget(struct rust_reader *reader)
{
	memset(reader->block_addresses, 0, sizeof(reader->block_addresses));
}

static bool read_number(struct rust_reader *reader, uint64_t address, size_t size_bytes,
			uint64_t *number)
{
	size_t offset = address % RUST_BLOCK_BYTES;
	size_t slot = address / RUST_BLOCK_BYTES % RUST_BLOCKS;
	uint64_t block = address - offset;

	*number = 0;
	if (!block || size_bytes > sizeof(*number) || offset + size_bytes > RUST_BLOCK_BYTES)
		return false;
	if (reader->block_addresses[slot] != block) {
		reader->block_addresses[slot] = 0;
		if (!runtime_read(reader->process, block, reader->blocks[slot], RUST_BLOCK_BYTES))
			return false;
		reader->block_addresses[slot] = block;
	}
	memcpy(number, reader->blocks[slot] + offset, size_bytes);
	return true;
}

uint64_t rust_word(struct rust_reader *reader, uint64_t address)
{
	uint64_t word;

	read_number(reader, address, sizeof(word), &word);
	return word;
}

/* A variant that can never be made is listed too: with no tag, and nothing that takes room. */
static bool holds_data(const struct rust_member *variant)
{
	vec_for_each(field, &rust_type_load(variant->type)->members)
		if (rust_type_load(field->type)->size_bytes)
			return true;
	return false;
}

const struct rust_member *rust_variant(struct rust_reader *reader, struct rust_value value)
{
	const struct rust_member *other = NULL;
	size_t tag_bytes = value.type->tag_bytes;
	uint64_t tag;

	if (!read_number(reader, value.address + value.type->tag_offset, tag_bytes, &tag))
		return NULL;
	vec_for_each(variant, &value.type->members) {
		if (!variant->has_tag)
			other = !other || holds_data(variant) ? variant : other;
		else if (memcmp(&variant->tag, &tag, tag_bytes) == 0)
			return variant;
	}
	return other;
}

struct rust_value rust_field(struct rust_value value, const char *name)
{
	if (value.type && value.type->kind != RUST_ENUM)
		vec_for_each(member, &value.type->members)
			if (strcmp(member->name, name) == 0)
				return rust_member_value(value, member);
	return (struct rust_value){0};
}

struct search {
	struct rust_reader *reader;
	const char *name; /* of a field, or NULL for a pointer */
	size_t visits;
};

static struct rust_value search_in(struct search *search, struct rust_value value, int nesting)
{
	if (!value.type || nesting == MAX_NESTING || ++search->visits > MAX_VISITS)
		return (struct rust_value){0};
	struct rust_value found = search->name	       ? rust_field(value, search->name)
				  : value.type->target ? value
						       : (struct rust_value){0};
	bool has_one_variant = value.type->kind == RUST_ENUM && search->reader;
	const struct rust_member *variant =
		has_one_variant ? rust_variant(search->reader, value) : NULL;

	vec_for_each(member, &value.type->members)
		if (!found.type && (!has_one_variant || member == variant))
			found = search_in(search, rust_member_value(value, member), nesting + 1);
	return found;
}

struct rust_value rust_find(struct rust_reader *reader, struct rust_value value, const char *name)
{
	return search_in(&(struct search){.reader = reader, .name = name}, value, 0);
}

struct rust_value rust_follow(struct rust_reader *reader, struct rust_value value)
{
	struct rust_value pointer = search_in(&(struct search){.reader = reader}, value, 0);
	uint64_t address = pointer.type ? rust_word(reader, pointer.address) : 0;

	return (struct rust_value){.type = address ? rust_type_load(pointer.type->target) : NULL,
				   .address = address};
}

struct rust_value rust_follow_polled(struct rust_reader *reader, struct rust_value value)
{
	struct rust_value pointer = rust_field(value, "pointer");
	uint64_t vtable = rust_word(reader, rust_field(value, "vtable").address);
	struct rust_type *type =
		rust_polled_by(reader->types, rust_word(reader, vtable + VTABLE_FIRST_METHOD) -
						      reader->process->bias);

	/* The compiler merges functions whose code is the same. */
	if (!type || type->size_bytes != rust_word(reader, vtable + VTABLE_SIZE))
		return (struct rust_value){0};
	return (struct rust_value){.type = type, .address = rust_word(reader, pointer.address)};
}
