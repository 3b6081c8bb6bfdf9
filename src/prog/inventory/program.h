/* The BPF programs that are loaded, whoever loaded them, and choosing among them. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include "base/option.h"

struct loaded_program {
	uint32_t id;
	uint32_t type;
	char name[128]; /* in full where the program has BTF; the kernel itself keeps 15 bytes */
	char tag[2 * BPF_TAG_SIZE + 1];
	uint32_t uid;
	uint32_t jited_bytes;
	uint32_t attach_btf_object;
	/* These three grow only while run-time statistics are on. */
	uint64_t runs, run_ns, missed_runs;
	struct ids maps;
	/* Filled by origin.h: */
	struct strings attach_points, pins;
	uint32_t owner_pid;
	char owner_comm[16];
	bool is_origin_settled;
};

struct inventory {
	struct loaded_program *items; /* in the order of ids */
	size_t count;
	size_t capacity;
};

int program_check_access(struct error *err);

/* Adds the programs whose ids are above after_id. */
int inventory_read(struct inventory *programs, uint32_t after_id, struct error *err);
struct loaded_program *inventory_find(const struct inventory *programs, uint32_t id);
void inventory_free(struct inventory *programs);

/* Adds the ids that an id, a name or glob, a tag or a pinned path stands for. Fails on none. */
int inventory_choose(const struct inventory *programs, const char *choice, struct ids *ids,
		     struct error *err);

/* Returns false if the program is gone. Release its maps with vec_free(). */
bool program_read(uint32_t id, struct loaded_program *program);
bool program_exists(uint32_t id);
const char *program_type_name(uint32_t type);

/* Switches run-time statistics on until the returned descriptor closes, even by kill -9. */
int program_statistics_open(struct error *err);

struct map_facts {
	char name[BPF_OBJ_NAME_LEN];
	bool is_tail_call_table;
	uint32_t btf_id, value_type_id;
};

/* Adds the programs in the map to targets, unless that is NULL. False if the map is gone. */
bool map_describe(uint32_t id, struct map_facts *facts, struct ids *targets);

/* Adds every program that those in ids can reach by tail calls. */
void program_add_tail_calls(struct ids *ids);

bool ids_contain(const struct ids *ids, uint32_t id);
/* Does nothing if the id is there. */
void ids_add(struct ids *ids, uint32_t id);
