#include "script/runtime/unwinder.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/units.h"
#include "probe/loader.h"
#include "runtimes/runtimes.h"
#include "script/runtime/state.h"

#define RING_BYTES (8 * MIB)

extern const char script_stacks_object[], script_stacks_object_end[];

static struct bpf_map *find_map(const struct unwinder *unwinder, const char *name)
{
	return bpf_object__find_map_by_name(unwinder->object, name);
}

/* libbpf is about to load the carrier. Takes what follows it, and leaves nothing to verify twice.
 */
static int take_library(struct bpf_program *carrier, struct bpf_prog_load_opts *options,
			long cookie)
{
	struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
	struct linked_code *library = (struct linked_code *)cookie;
	const struct bpf_func_info *functions = options->func_info;

	if (options->func_info_cnt < 2 || options->func_info_rec_size != sizeof(*functions))
		return -EOPNOTSUPP;
	uint32_t start = functions[1].insn_off;

	for (size_t i = start; i < bpf_program__insn_cnt(carrier); i++)
		vec_push(&library->insns, bpf_program__insns(carrier)[i]);
	for (size_t i = 1; i < options->func_info_cnt; i++)
		vec_push(&library->functions,
			 (struct bpf_func_info){.insn_off = functions[i].insn_off - start,
						.type_id = functions[i].type_id});
	options->func_info = options->line_info = NULL;
	options->func_info_cnt = options->line_info_cnt = 0;
	return bpf_program__set_insns(carrier, nothing, ARRAY_COUNT(nothing));
}

/* The recorder's headers bring more along than stacks need. */
static void choose_parts(struct unwinder *unwinder)
{
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_program(program, unwinder->object)
		bpf_program__set_autoload(
			program, is_same(bpf_program__name(program), "carrier") ||
					 is_same(bpf_program__name(program), "identify_self"));
	bpf_object__for_each_map(map, unwinder->object)
		bpf_map__set_autocreate(map, bpf_map__is_internal(map) ||
						     starts_with(bpf_map__name(map), "stack_") ||
						     starts_with(bpf_map__name(map), "python_"));
	bpf_map__set_max_entries(find_map(unwinder, "stack_ring"), RING_BYTES);
	bpf_map__set_max_entries(find_map(unwinder, "stack_scratch"),
				 libbpf_num_possible_cpus() * SCRATCHES_PER_CPU);
	runtimes_size_maps(unwinder->object);
}

/* Returns 0 or a negative errno. */
static int load(struct unwinder *unwinder)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, handling, .cookie = (long)&unwinder->library,
		    .prog_prepare_load_fn = take_library);
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "hookline",
		    .btf_custom_path = loader_btf_file());
	int handler = libbpf_register_prog_handler(SCRIPT_STACKS_SECTION,
						   BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &handling);

	if (handler < 0)
		return handler;
	unwinder->object = bpf_object__open_mem(
		script_stacks_object, script_stacks_object_end - script_stacks_object, &options);
	int code = unwinder->object ? 0 : -errno;

	if (unwinder->object) {
		choose_parts(unwinder);
		code = bpf_object__load(unwinder->object);
	}
	libbpf_unregister_prog_handler(handler);
	return code;
}

int unwinder_open(struct unwinder *unwinder, int (*on_stack)(void *, void *, size_t), void *context,
		  struct error *err)
{
	LIBBPF_OPTS(bpf_test_run_opts, identified);
	int code = load(unwinder);

	code = code
		       ?: bpf_prog_test_run_opts(bpf_program__fd(bpf_object__find_program_by_name(
							 unwinder->object, "identify_self")),
						 &identified);
	if (code)
		return loader_explain(err, code, "load what ustack needs");
	if (!identified.retval)
		return error_set(err, "cannot find a thread's registers in this kernel");
	void *patterns = mmap(NULL, sizeof(*unwinder->patterns), PROT_READ | PROT_WRITE, MAP_SHARED,
			      bpf_map__fd(find_map(unwinder, "stack_patterns")), 0);

	if (patterns != MAP_FAILED) {
		unwinder->patterns = patterns;
		unwinder->ring = ring_buffer__new(bpf_map__fd(find_map(unwinder, "stack_ring")),
						  on_stack, context, NULL);
	}
	return unwinder->ring ? 0 : loader_explain(err, errno, "map the ring of stacks");
}

void unwinder_close(struct unwinder *unwinder)
{
	ring_buffer__free(unwinder->ring);
	if (unwinder->patterns)
		munmap(unwinder->patterns, sizeof(*unwinder->patterns));
	bpf_object__close(unwinder->object);
	vec_free(&unwinder->library.insns);
	vec_free(&unwinder->library.functions);
}

int unwinder_link(const struct unwinder *unwinder, struct linked_code *code)
{
	uint32_t start = code->insns.count;
	bool is_called = false;

	vec_for_each(insn, &code->insns) {
		if (insn->code != (BPF_JMP | BPF_CALL) || insn->src_reg != BPF_PSEUDO_CALL ||
		    insn->imm != CALL_OF_UNWINDER)
			continue;
		insn->imm = (int32_t)(start - (insn - code->insns.items) - 1);
		is_called = true;
	}
	if (!is_called)
		return -1;
	vec_for_each(function, &code->functions)
		function->type_id = btf__find_by_name_kind(bpf_object__btf(unwinder->object),
							   "script_function", BTF_KIND_FUNC);
	vec_for_each(insn, &unwinder->library.insns)
		vec_push(&code->insns, *insn);
	vec_for_each(function, &unwinder->library.functions)
		vec_push(&code->functions,
			 (struct bpf_func_info){.insn_off = start + function->insn_off,
						.type_id = function->type_id});
	return bpf_object__btf_fd(unwinder->object);
}

uint64_t unwinder_refusals(const struct unwinder *unwinder)
{
	size_t cpus = unwinder->ring ? libbpf_num_possible_cpus() : 0;
	struct scratch_claims *claims = mem_array(cpus + 1, sizeof(*claims));
	uint64_t refusals = 0;

	if (cpus)
		bpf_map_lookup_elem(bpf_map__fd(find_map(unwinder, "stack_claims")), &(uint32_t){0},
				    claims);
	for (size_t cpu = 0; cpu < cpus; cpu++)
		refusals += claims[cpu].refusals;
	free(claims);
	return refusals;
}
