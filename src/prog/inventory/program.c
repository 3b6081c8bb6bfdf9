#include "prog/inventory/program.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "probe/loader.h"

enum { MAX_PROGRAM_MAPS = 256 };

bool ids_contain(const struct ids *ids, uint32_t id)
{
	vec_for_each(item, ids)
		if (*item == id)
			return true;
	return false;
}

void ids_add(struct ids *ids, uint32_t id)
{
	if (!ids_contain(ids, id))
		vec_push(ids, id);
}

static int explain_refusal(struct error *err, int code, const char *action)
{
	error_system(err, code, "cannot %s", action);
	if (code == EPERM || code == EACCES)
		error_hint(err, "run it with sudo: other people's programs need CAP_SYS_ADMIN");
	return -1;
}

static void complete_name(int fd, uint32_t btf_id, struct loaded_program *program)
{
	struct bpf_func_info first = {0};
	struct bpf_prog_info info = {.nr_func_info = 1,
				     .func_info_rec_size = sizeof(first),
				     .func_info = (uintptr_t)&first};
	uint32_t size = sizeof(info);

	if (bpf_obj_get_info_by_fd(fd, &info, &size) != 0 || !first.type_id)
		return;
	struct btf *btf = btf__load_from_kernel_by_id(btf_id);
	const struct btf_type *type = btf ? btf__type_by_id(btf, first.type_id) : NULL;

	if (type)
		snprintf(program->name, sizeof(program->name), "%s",
			 btf__name_by_offset(btf, type->name_off));
	btf__free(btf);
}

static bool describe(int fd, struct loaded_program *program)
{
	uint32_t maps[MAX_PROGRAM_MAPS] = {0};
	struct bpf_prog_info info = {.nr_map_ids = MAX_PROGRAM_MAPS, .map_ids = (uintptr_t)maps};
	uint32_t size = sizeof(info);

	if (bpf_obj_get_info_by_fd(fd, &info, &size) != 0)
		return false;
	*program = (struct loaded_program){
		.id = info.id,
		.type = info.type,
		.uid = info.created_by_uid,
		.jited_bytes = info.jited_prog_len,
		.attach_btf_object = info.attach_btf_obj_id,
		.runs = info.run_cnt,
		.run_ns = info.run_time_ns,
		.missed_runs = info.recursion_misses,
	};
	snprintf(program->name, sizeof(program->name), "%s", *info.name ? info.name : "(unnamed)");
	if (info.btf_id && (!*info.name || strlen(info.name) == BPF_OBJ_NAME_LEN - 1))
		complete_name(fd, info.btf_id, program);
	for (size_t i = 0; i < BPF_TAG_SIZE; i++)
		snprintf(program->tag + 2 * i, 3, "%02x", info.tag[i]);
	for (size_t i = 0; i < min_u64(info.nr_map_ids, MAX_PROGRAM_MAPS); i++)
		vec_push(&program->maps, maps[i]);
	return true;
}

bool program_read(uint32_t id, struct loaded_program *program)
{
	int fd = bpf_prog_get_fd_by_id(id);

	if (fd < 0)
		return false;
	bool is_read = describe(fd, program);

	close(fd);
	return is_read;
}

bool program_exists(uint32_t id)
{
	uint32_t next;

	return bpf_prog_get_next_id(id - 1, &next) == 0 && next == id;
}

int program_check_access(struct error *err)
{
	uint32_t id;

	loader_prepare();
	if (bpf_prog_get_next_id(0, &id) == 0 || errno == ENOENT)
		return 0;
	return explain_refusal(err, errno, "list BPF programs");
}

int inventory_read(struct inventory *programs, uint32_t after_id, struct error *err)
{
	if (program_check_access(err) < 0)
		return -1;
	for (uint32_t id = after_id; bpf_prog_get_next_id(id, &id) == 0;) {
		struct loaded_program program;

		if (program_read(id, &program))
			vec_push(programs, program);
	}
	return 0;
}

struct loaded_program *inventory_find(const struct inventory *programs, uint32_t id)
{
	vec_for_each(program, programs)
		if (program->id == id)
			return program;
	return NULL;
}

void inventory_free(struct inventory *programs)
{
	vec_for_each(program, programs) {
		vec_free(&program->maps);
		strings_free(&program->attach_points);
		strings_free(&program->pins);
	}
	vec_free(programs);
}

const char *program_type_name(uint32_t type)
{
	/* The first type that libbpf 1.1 does not know. */
	enum { NETFILTER = 32 };

	return libbpf_bpf_prog_type_str(type) ?: type == NETFILTER ? "netfilter" : "unknown";
}

int program_statistics_open(struct error *err)
{
	int fd = bpf_enable_stats(BPF_STATS_RUN_TIME);

	return fd >= 0 ? fd : explain_refusal(err, errno, "switch on BPF run-time statistics");
}

bool map_describe(uint32_t id, struct map_facts *facts, struct ids *targets)
{
	struct bpf_map_info info = {0};
	uint32_t size = sizeof(info);
	int fd = bpf_map_get_fd_by_id(id);

	if (fd < 0)
		return false;
	bpf_obj_get_info_by_fd(fd, &info, &size);
	memcpy(facts->name, info.name, sizeof(facts->name));
	facts->btf_id = info.btf_id;
	facts->value_type_id = info.btf_value_type_id;
	facts->is_tail_call_table = info.type == BPF_MAP_TYPE_PROG_ARRAY;
	for (uint32_t key = 0, target;
	     targets && facts->is_tail_call_table && key < info.max_entries; key++)
		if (bpf_map_lookup_elem(fd, &key, &target) == 0)
			ids_add(targets, target);
	close(fd);
	return true;
}

void program_add_tail_calls(struct ids *ids)
{
	for (size_t i = 0; i < ids->count; i++) {
		struct loaded_program program;

		if (!program_read(ids->items[i], &program))
			continue;
		vec_for_each(map, &program.maps)
			map_describe(*map, &(struct map_facts){0}, ids);
		vec_free(&program.maps);
	}
}
