/* The passes in order. */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "probe/loader.h"
#include "probe/target_binaries.h"
#include "script/codegen/generate.h"
#include "symbols/kernel.h"
#include "symbols/source.h"

struct script *script_create(const struct script_options *options)
{
	struct script *script = mem_alloc(sizeof(*script));

	loader_choose_btf(options->btf_path);
	script->options = *options;
	script->tracefs_fd = -1;
	script->state_bytes = sizeof(struct script_state);
	return script;
}

bool kernel_has_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, helper, NULL) > 0;
}

struct input {
	const char *name;
	const struct bytes *text;
};

static void compile(struct script *script, void *argument)
{
	const struct input *input = argument;

	config_start(script);
	parse_script(script, input->name, input->text);
	loader_prepare();
	if (loader_check_privileges(&script->error) < 0) {
		loader_explain(&script->error, EPERM, "run a script");
		fail_with(script, (struct position){0}, &script->error);
	}
	script->has_cookies = kernel_has_helper(BPF_FUNC_get_attach_cookie);
	/* They came first. */
	script->has_atomics = script->has_cookies;
	programs_plan(script);
	if (script->options.only_finds_probes)
		return;
	check_script(script);
	check_named_parameters(script);
	vec_for_each(program, &script->programs) {
		generate_program(script, *program);
		if ((*program)->has_while && kernel_has_helper(BPF_FUNC_loop)) {
			(*program)->loops_by_callback = true;
			generate_program(script, *program);
		}
	}
}

struct script *script_compile(const char *name, const struct bytes *text,
			      const struct script_options *options, struct error *err)
{
	struct script *script = script_create(options);

	script->is_compiling = true;
	bool is_compiled = script_try(script, compile, &(struct input){.name = name, .text = text});

	script->is_compiling = false;
	if (is_compiled)
		return script;
	*err = script->error;
	script_free(script);
	return NULL;
}

static void close_binaries(void *binaries)
{
	target_binaries_free(binaries);
}

void script_free(struct script *script)
{
	if (!script)
		return;
	while (script->btfs.count)
		btf__free(script->btfs.items[--script->btfs.count].btf);
	kernel_symbols_destroy(script->kernel_symbols);
	kernel_functions_free(&script->kernel_functions);
	if (script->tracefs_fd >= 0)
		close(script->tracefs_fd);
	map_for_each(entry, &script->source_indexes)
		source_index_destroy(entry->value);
	map_free(&script->source_indexes, NULL);
	dict_free(&script->binaries, close_binaries);
	dict_free(&script->defines, NULL);
	dict_free(&script->macros, NULL);
	dict_free(&script->types, NULL);
	dict_free(&script->constants, NULL);
	dict_free(&script->literals, NULL);
	dict_free(&script->asked_parameters, NULL);
	dict_free(&script->state_constants, NULL);
	dict_free(&script->warnings, NULL);
	dict_free(&script->hazards, NULL);
	map_free(&script->foreign_types, NULL);
	vec_for_each(memory, &script->allocations)
		free(*memory);
	vec_free(&script->allocations);
	free(script);
}
