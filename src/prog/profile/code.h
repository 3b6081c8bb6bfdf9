/* A copy of one program's code and line table, which outlasts the program. */
#pragma once

#include <linux/bpf.h>

#include "base/dict.h"
#include "base/option.h"
#include "probe/counter.h"
#include "trace/event.h"

/* The samples that fell on some code, or in the helpers that it called. */
struct hits {
	uint64_t samples[MAX_COUNTERS];
	uint64_t helper_samples; /* the part of samples[0] that was in helpers */
};

struct program_code_function {
	const char *name;
	uint64_t address;
	uint32_t offset, size_bytes; /* in the image, where the functions follow each other */
	uint32_t first_bytecode;
};

struct program_code_line {
	const char *file, *text;
	uint32_t number;
	uint32_t offset; /* in the image */
	uint32_t first_bytecode;
};

struct program_global {
	const char *name;
	uint32_t map_id;
	uint32_t offset, size_bytes; /* in the map's value */
};

struct listed_instruction {
	uint32_t offset; /* in the image; or the index, for bytecode */
	uint32_t function;
	int32_t line;	    /* an index into the code's lines, or -1 */
	const char *bytes;  /* in hexadecimal */
	const char *text;   /* with names and labels in place of addresses */
	const char *label;  /* by which jumps reach it, or "" */
	const char *target; /* the label or BPF function that it leads to, or "" */
	bool is_prologue;
	struct hits hits;
};

struct listing {
	struct listed_instruction *items; /* in the order of offsets */
	size_t count;
	size_t capacity;
};

struct program_code {
	uint32_t id;
	const char *name, *tag, *type;
	VEC(struct program_code_function) functions;
	VEC(struct program_code_line) lines; /* in the order of offsets */
	struct listing machine, bytecode;
	struct ids tail_calls; /* the programs in its tail-call tables */
	struct dict strings;   /* owns every string above */
	/* What the listings are made from. A saved profile does without. */
	struct bytes image;
	VEC(struct bpf_insn) insns;
	struct ids maps;
	struct map map_names; /* by id */
	VEC(struct program_global) globals;
	struct map hits; /* by offset */
};

struct codes {
	struct program_code **items;
	size_t count;
	size_t capacity;
};

/* Adds the ids that match choice, unless it is NULL, and those that any in ids can tail-call. */
void codes_choose(const struct codes *codes, const char *choice, struct ids *ids);

struct program_code *code_create(uint32_t id, const char *name, const char *tag, const char *type)
	NEVER_NULL;
/* Returns NULL if the program is gone. It has no functions if the kernel hides them. */
struct program_code *code_fetch(uint32_t id);
/* Filling a tail-call table patches the code that uses it, so this reads both again. */
void code_refresh(struct program_code *code);
void code_destroy(struct program_code *code);

void hits_add(struct hits *hits, const struct hits *more);

/* Gives the name of the function at an address, or NULL. */
struct namer {
	const char *(*name)(void *context, uint64_t address, bool *is_bpf);
	void *context;
	uint64_t call_base; /* the address that bytecode's calls are relative to */
};

/* Each makes one listing, with the hits spread over it. Bytecode takes them from the first. */
int code_list_machine(struct program_code *code, enum architecture architecture,
		      const struct namer *namer, struct error *err);
void code_list_bytecode(struct program_code *code, const struct namer *namer);

/* What a 64-bit load refers to, as "map NAME" or "global NAME" with any "+OFFSET", or NULL. */
const char *code_map_name(struct program_code *code, const struct bpf_insn *load);
/* Names the instructions that jumps lead to. Until then a jump's target is an offset in decimal. */
void code_label_jumps(struct program_code *code, struct listing *listing);
/* The bytes in hexadecimal, as a string that the code owns. */
const char *code_hex(struct program_code *code, const void *bytes, size_t size_bytes);
