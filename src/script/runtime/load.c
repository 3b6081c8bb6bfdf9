/* Creates a script's maps in the kernel, and gets its programs past the verifier. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"
#include "probe/loader.h"
#include "script/runtime/runtime.h"
#include "target/cgroup.h"

enum {
	SEEN_STACKS = 1 << 15,
	IDS_PER_STACK = 8, /* the room that an unwound stack gets in a map */
	LEAST_OPEN_CALLS = 1 << 15,
	LOG_BYTES = 1 << 22,
	SHOWN_LOG_BYTES = 500,
	OLD_KEY_BYTES = 512 /* the longest key before Linux 5.11 */
};

struct shape {
	enum bpf_map_type type;
	size_t key_bytes;
	size_t value_bytes;
	size_t entries;
	uint32_t flags;
};

static void create(struct runtime *runtime, const char *name, struct shape shape)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = shape.flags);
	struct script *script = runtime->script;
	int fd = shape.entries ? bpf_map_create(shape.type, "hookline_run", shape.key_bytes,
						shape.value_bytes, shape.entries, &options)
			       : -1;

	vec_push(&runtime->map_fds, fd);
	if (fd < 0 && shape.entries) {
		loader_explain(&script->error, fd, script_printf(script, "create %s", name));
		if (fd == -E2BIG && shape.key_bytes > OLD_KEY_BYTES)
			error_hint(
				&script->error,
				"its key has %zu bytes, and Linux 5.10 takes %d: lower max_strlen",
				shape.key_bytes, OLD_KEY_BYTES);
		fail_with(script, (struct position){0}, &script->error);
	}
}

static struct shape shape_of(const struct script_map *map)
{
	static const enum bpf_map_type hashes[2][2] = {
		{BPF_MAP_TYPE_HASH, BPF_MAP_TYPE_PERCPU_HASH},
		{BPF_MAP_TYPE_LRU_HASH, BPF_MAP_TYPE_LRU_PERCPU_HASH},
	};
	/* Each bucket in use is an element, and an old epoch lingers beside the new one. */
	size_t room = map_is_histogram(map) ? 4 : map->has_epoch ? 2 : 1;

	room *= map->merges_stacks ? IDS_PER_STACK : 1;
	if (map->storage == STORAGE_SLOT)
		return (struct shape){0};
	if (map->storage == STORAGE_ARRAY)
		return (struct shape){.type = BPF_MAP_TYPE_PERCPU_ARRAY,
				      .key_bytes = 4,
				      .value_bytes = map->value_bytes,
				      .entries = map->buckets};
	return (struct shape){.type = hashes[map->evicts][map->is_per_cpu],
			      .key_bytes = map->key_bytes,
			      .value_bytes = map->value_bytes,
			      .entries = max_u64(room * map->max_keys,
						 map_is_histogram(map) ? 2 * map->buckets : 0)};
}

/* The oldest make room, since a call that an exception or an exit ended is never removed. */
static struct shape open_calls_shape(const struct script *script)
{
	size_t entries = max_u64(LEAST_OPEN_CALLS, script->config.max_map_keys);

	return (struct shape){.type = BPF_MAP_TYPE_LRU_HASH,
			      .key_bytes = sizeof(struct open_call_key),
			      .value_bytes = sizeof(uint64_t),
			      .entries = script->paired_functions ? entries : 0};
}

static void fill_names(struct runtime *runtime, const struct program *program, bool is_function)
{
	size_t size_bytes = program->name_bytes[is_function];
	char *name = state_at(runtime, program->names_offsets[is_function]);

	if (!program->names_offsets[is_function])
		return;
	vec_for_each(point, &program->points) {
		snprintf(name, size_bytes, "%s", is_function ? (*point)->function : (*point)->name);
		name += size_bytes;
	}
}

/* A script that only fills maps sends nothing, and exit() does not depend on its event. */
static size_t needed_ring_bytes(const struct script *script)
{
	vec_for_each(action, &script->actions)
		if ((*action)->kind != ACTION_EXIT)
			return ring_bytes(script);
	return (size_t)getpagesize();
}

static void create_cgroup_map(struct runtime *runtime)
{
	struct script *script = runtime->script;
	const struct session *session = script->options.cgroup_session;

	create(runtime, "the target's cgroup",
	       (struct shape){.type = BPF_MAP_TYPE_CGROUP_ARRAY,
			      .key_bytes = 4,
			      .value_bytes = 4,
			      .entries = session != NULL});
	if (!session)
		return;
	int fd = cgroup_open(session->cgroup, &script->error);

	if (fd < 0)
		fail_with(script, (struct position){0}, &script->error);
	int code = bpf_map_update_elem(runtime->map_fds.items[MAP_CGROUP], &(int){0}, &fd, BPF_ANY);

	close(fd);
	if (code)
		fail(script, (struct position){0}, "cannot confine the probes to %s: %s",
		     session->cgroup, strerror(-code));
}

void runtime_create_maps(struct runtime *runtime)
{
	struct script *script = runtime->script;

	create(runtime, "the script's state",
	       (struct shape){.type = BPF_MAP_TYPE_ARRAY,
			      .key_bytes = 4,
			      .value_bytes = script->state_bytes,
			      .entries = 1,
			      .flags = BPF_F_MMAPABLE});
	create(runtime, "the ring of events",
	       (struct shape){.type = BPF_MAP_TYPE_RINGBUF, .entries = needed_ring_bytes(script)});
	create(runtime, "the scratch buffers",
	       (struct shape){.type = BPF_MAP_TYPE_PERCPU_ARRAY,
			      .key_bytes = 4,
			      .value_bytes = script->scratch_bytes,
			      .entries = script->scratch_bytes ? SCRATCH_BUFFERS : 0});
	create(runtime, "the set of stacks",
	       (struct shape){.type = BPF_MAP_TYPE_HASH,
			      .key_bytes = 8,
			      .value_bytes = 8,
			      .entries = script->uses_stacks ? SEEN_STACKS : 0});
	create(runtime, "the set of open calls", open_calls_shape(script));
	create_cgroup_map(runtime);
	vec_for_each(map, &script->maps)
		create(runtime, (*map)->name, shape_of(*map));
	void *state = mmap(NULL, script->state_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
			   runtime->map_fds.items[MAP_STATE], 0);

	if (state == MAP_FAILED)
		fail(script, (struct position){0}, "cannot map the script's state: %s",
		     strerror(errno));
	runtime->state = state;
	vec_for_each(entry, &script->state_constants.entries)
		memcpy(state_at(runtime, *(size_t *)(*entry)->value), (*entry)->key,
		       (*entry)->key_bytes);
	vec_for_each(program, &script->programs) {
		fill_names(runtime, *program, false);
		fill_names(runtime, *program, true);
	}
}

enum { MAIN_TYPE_ID = 3, CALLBACK_TYPE_ID };

/* The kernel takes a callback only from a program whose functions BTF describes. */
static int callback_btf_fd(struct runtime *runtime)
{
	if (!runtime->callback_btf && (runtime->callback_btf = btf__new_empty())) {
		struct btf *btf = runtime->callback_btf;
		int prototype =
			btf__add_func_proto(btf, btf__add_int(btf, "long", 8, BTF_INT_SIGNED));

		btf__add_func(btf, "hookline_run", BTF_FUNC_STATIC, prototype);
		btf__add_func(btf, "hookline_loop", BTF_FUNC_STATIC, prototype);
		btf__load_into_kernel(btf);
	}
	return runtime->callback_btf ? btf__fd(runtime->callback_btf) : -1;
}

static struct linked_code with_map_fds(const struct runtime *runtime,
				       const struct machine_code *code)
{
	struct linked_code linked = {0};

	vec_for_each(insn, &code->insns) {
		vec_push(&linked.insns, *insn);
		if (insn->code == (BPF_LD | BPF_DW) &&
		    (insn->src_reg == BPF_PSEUDO_MAP_FD || insn->src_reg == BPF_PSEUDO_MAP_VALUE))
			vec_last(&linked.insns)->imm = runtime->map_fds.items[insn->imm];
	}
	vec_for_each(start, &code->functions)
		vec_push(&linked.functions,
			 (struct bpf_func_info){.insn_off = *start,
						.type_id =
							*start ? CALLBACK_TYPE_ID : MAIN_TYPE_ID});
	return linked;
}

/* Returns the descriptor, or a negative errno. log may be NULL. */
static int submit(struct runtime *runtime, const struct point *point,
		  const struct machine_code *code, int attach_type, char *log)
{
	struct linked_code linked = with_map_fds(runtime, code);
	int btf_fd = unwinder_link(&runtime->stacks.unwinder, &linked);
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .attach_btf_id = point->module ? point->id : 0,
		    .attach_btf_obj_fd = module_open_btf(point->module), .log_buf = log,
		    .log_size = log ? LOG_BYTES : 0, .log_level = !!log);

	if (linked.functions.count > 1) {
		options.prog_btf_fd = btf_fd >= 0 ? btf_fd : callback_btf_fd(runtime);
		options.func_info = linked.functions.items;
		options.func_info_cnt = linked.functions.count;
		options.func_info_rec_size = sizeof(*linked.functions.items);
	}
	int fd = bpf_prog_load(point->provider->program_type, "hookline_run", "GPL",
			       linked.insns.items, linked.insns.count, &options);

	if (options.attach_btf_obj_fd)
		close((int)options.attach_btf_obj_fd);
	vec_free(&linked.functions);
	vec_free(&linked.insns);
	return fd;
}

/* The last few whole lines. */
static const char *log_verdict(const char *log)
{
	const char *end = log + strlen(log);
	const char *line = end - log > SHOWN_LOG_BYTES ? strchr(end - SHOWN_LOG_BYTES, '\n') : log;

	return line ? line : end;
}

static void explain(struct runtime *runtime, const struct program *program, int attach_type,
		    int code)
{
	const struct point *point = program->points.items[0];
	struct error *err = &runtime->script->error;
	char *log = mem_alloc(LOG_BYTES);
	/* The log of a loop that was followed to the limit is huge, and says nothing more. */
	int fd = code == -E2BIG ? -1 : submit(runtime, point, &program->code, attach_type, log);

	if (fd >= 0)
		close(fd);
	if (code == -EPERM && point->module) {
		error_set(err, "this kernel does not allow fentry, fexit and iter probes");
		error_hint(err, "a kprobe or a tracepoint may do instead");
	} else if (code == -EPERM || code == -ENOMEM) {
		loader_explain(err, code, "load the script");
	} else if (program->has_while &&
		   (code == -E2BIG || code == -EFAULT || strstr(log, "loop"))) {
		error_set(err, "the kernel cannot tell that the loops of %s end", point->name);
		error_hint(err, "bound each with a small constant, as in while ($i < 100)");
	} else if (code == -E2BIG) {
		error_set(err, "the code of %s has too many paths for the kernel to verify",
			  point->name);
	} else {
		error_set(err, "the kernel refused the code for %s: %s", point->name,
			  strerror(-code));
		error_hint(err, "%s%s", *log ? "its verifier said:\n" : "", log_verdict(log));
	}
	free(log);
}

bool runtime_load(struct runtime *runtime, struct program *program, int attach_type)
{
	const struct point *point = program->points.items[0];

	if (program->fd >= 0)
		close(program->fd);
	program->fd = submit(runtime, point, &program->code, attach_type, NULL);
	int code = program->fd;

	if (code < 0 && program->callback_code.insns.count)
		program->fd = submit(runtime, point, &program->callback_code, attach_type, NULL);
	if (program->fd < 0)
		explain(runtime, program, attach_type, code);
	return program->fd >= 0;
}

int program_trigger(const struct program *program)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	return bpf_prog_test_run_opts(program->fd, &options);
}

void runtime_unload(struct runtime *runtime)
{
	attachments_hand_over(&runtime->attachments);
	vec_for_each(program, &runtime->script->programs)
		if ((*program)->fd >= 0)
			close((*program)->fd);
	if (runtime->state)
		munmap((void *)runtime->state, runtime->script->state_bytes);
	vec_for_each(fd, &runtime->map_fds)
		if (*fd >= 0)
			close(*fd);
	vec_free(&runtime->map_fds);
	map_free(&runtime->deferred_done, NULL);
	btf__free(runtime->callback_btf);
}
