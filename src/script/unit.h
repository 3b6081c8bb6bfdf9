/*
 * What the compiler's passes share. Their memory belongs to the script and goes with it, so a pass
 * that finds a mistake just calls fail(), which leaves for the nearest script_try().
 */
#pragma once

#include <setjmp.h>
#include <string.h>

#include "base/affix.h"
#include "base/dict.h"
#include "probe/kernel_functions.h"
#include "script/script.h"

enum {
	MAX_NESTING = 500,
	MAX_COMPILER_MIB = 96,
	MAX_MAP_KEYS = 1 << 26,
	MAX_VALUE_BYTES = 32000, /* all that a probe holds at once; the kernel allows 32 KiB */
};

struct script_file {
	const char *name;
	const char *text;
};

struct position {
	const struct script_file *file; /* NULL for nowhere */
	uint32_t offset;
	uint32_t length;
};

/* Rows and columns count from 1. */
struct location {
	const char *line;
	unsigned row;
	unsigned column;
};

struct location position_locate(struct position at);

struct config {
	uint64_t stored_string_length; /* string_room() gives the room that these take */
	uint64_t printed_string_length;
	const char *cut_mark; /* ends a string that was longer */
	uint64_t max_map_keys;
	uint64_t max_probes;
	uint64_t max_cat_bytes;
	uint64_t ring_pages;
	uint64_t missing_probes; /* an enum missing_probes */
	uint64_t stack_mode;	 /* an enum stack_mode */
	uint64_t prints_maps_on_exit;
	uint64_t uses_kernel_uretprobes;
	uint64_t follows_frame_pointers;
	uint64_t shows_debug_info;
};

/* The last is the default: it warns of a wildcard or a member of a list, and refuses the rest. */
enum missing_probes { MISSING_WARN, MISSING_ERROR, MISSING_IGNORE, MISSING_ERROR_IF_ALONE };
enum stack_mode { STACK_BPFTRACE, STACK_PERF, STACK_RAW, STACK_BUILD_ID };
#define STACK_MODES "bpftrace perf raw build_id"

struct module_btf {
	const char *name;
	struct btf *btf;
};

struct script {
	struct script_options options;
	struct config config;
	VEC(struct probe_block *) blocks;
	VEC(struct script_map *) maps;
	VEC(struct program *) programs;
	VEC(struct action *) actions;
	struct dict defines;
	struct dict macros;
	struct dict types;     /* const struct type *, by "struct name" or a typedef's name */
	struct dict constants; /* struct named_constant: the script's own enumerators */
	struct dict literals;  /* the strings that the script's author wrote */
	struct dict asked_parameters; /* the description of each, by getopt()'s name for it */
	struct dict state_constants;  /* the offset of each in the state, by its bytes */
	struct dict warnings;
	struct map foreign_types; /* struct type, by the address of its BTF or DWARF */
	struct dict hazards; /* by a warning that a probe may call for, its count's offset in the
				state */
	size_t state_bytes;
	size_t scratch_bytes;
	bool uses_user_symbols;
	bool uses_stacks;
	bool uses_user_stacks;
	bool inspects_user_stacks; /* a probe compares them, or takes a length */
	bool unwinds_stacks;
	size_t paired_functions; /* how many have their returns paired with their calls */
	bool has_cookies;	 /* the kernel tells a program which of its probes fired */
	bool has_atomics;
	unsigned checks; /* how many blocks have been checked */

	/* Opened on first use. */
	struct btf *btf;
	VEC(struct module_btf) btfs;
	bool has_module_btfs;
	struct kernel_symbols *kernel_symbols;
	struct dict binaries;	   /* struct target_binaries, by name */
	struct map source_indexes; /* by the address of each file that has DWARF */
	struct kernel_functions kernel_functions;
	int tracefs_fd;

	VEC(void *) allocations;
	size_t allocated_bytes;
	bool is_compiling; /* and so held to MAX_COMPILER_MIB */
	jmp_buf *escape;
	struct error error;
};

struct script *script_create(const struct script_options *options) NEVER_NULL;

/* Zeroed. */
void *script_alloc(struct script *script, size_t size_bytes) NEVER_NULL;
/* Takes over memory from malloc(). */
void *script_keep(struct script *script, void *memory) __attribute__((returns_nonnull));
char *script_printf(struct script *script, const char *format, ...) PRINTF_LIKE(2) NEVER_NULL;
void *script_grow(struct script *script, void *items, size_t *capacity, size_t item_bytes)
	NEVER_NULL;

/* Once it is, every allocation fails. */
bool script_is_too_large(const struct script *script);
/* vec_push() for a vector whose memory is the script's. */
#define list_push(script, vec, ...)                                                                \
	((vec)->count == (vec)->capacity                                                           \
		 ? (void)((vec)->items = script_grow(script, (vec)->items, &(vec)->capacity,       \
						     sizeof(__typeof__(*(vec)->items))))           \
		 : (void)0,                                                                        \
	 (void)((vec)->items[(vec)->count++] = (__VA_ARGS__)))

/* Returns false, with the reason in script->error, if the step failed. */
bool script_try(struct script *script, void (*step)(struct script *, void *), void *argument);

_Noreturn void fail(struct script *script, struct position at, const char *format, ...)
	PRINTF_LIKE(3);
/* Fails with an error, which may be script->error, after pointing it at a place in the source. */
_Noreturn void fail_with(struct script *script, struct position at, const struct error *err);
/* Says each text once. */
void script_warn(struct script *script, const char *format, ...) PRINTF_LIKE(2);
void script_warn_at(struct script *script, struct position at, const char *format, ...)
	PRINTF_LIKE(3);
/* The text, after the file, row and column. */
const char *text_at(struct script *script, struct position at, const char *text);

/* The search for what a misspelt name may have meant. Set wanted, and zero the rest. */
struct near_miss {
	const char *wanted;
	const char *best;
	size_t distance;
};

void near_miss_offer(struct near_miss *miss, const char *name);
/* Fails with "PROBLEM 'wanted'" and the suggestion. */
_Noreturn void fail_near(struct script *script, struct position at, const char *problem,
			 const struct near_miss *miss);

/* A string if it has a text, and otherwise a number. A bool's text is "true" or "false". */
struct named_value {
	const char *name;
	const char *text;
	uint64_t number;
	bool is_bool;
};

/* The settings that are in force. */
const struct named_value *config_list(struct script *script, size_t *count);
/* Sets the defaults, then what the environment says. */
void config_start(struct script *script);
void config_set(struct script *script, struct position at, const char *name, const char *value);

/* Reading one character more than the length tells whether a string is cut. */
static inline size_t string_room(const struct config *config, size_t length)
{
	return length + (*config->cut_mark ? strlen(config->cut_mark) : 1) + 1;
}

static inline bool is_same(const char *left, const char *right)
{
	return strcmp(left, right) == 0;
}

/* Where word stands in a list of words between spaces, or -1. */
int word_index(const char *words, const char *word);

static inline size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}
