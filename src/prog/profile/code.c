#include "prog/profile/code.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "prog/inventory/program.h"

/* The tables that the kernel gives beside a program's code. */
struct tables {
	struct bpf_prog_info info;
	uint64_t *addresses, *line_addresses;
	uint32_t *sizes;
	struct bpf_func_info *functions;
	struct bpf_line_info *lines;
	struct btf *btf;
};

struct program_code *code_create(uint32_t id, const char *name, const char *tag, const char *type)
{
	struct program_code *code = mem_alloc(sizeof(*code));

	code->id = id;
	code->name = dict_intern(&code->strings, name);
	code->tag = dict_intern(&code->strings, tag);
	code->type = dict_intern(&code->strings, type);
	return code;
}

static bool query(uint32_t id, struct bpf_prog_info *info)
{
	uint32_t size = sizeof(*info);
	int fd = bpf_prog_get_fd_by_id(id);

	if (fd < 0)
		return false;
	bool is_read = bpf_obj_get_info_by_fd(fd, info, &size) == 0;

	close(fd);
	return is_read;
}

#define ALLOCATE(pointer, count)                                                                   \
	((uintptr_t)((pointer) = mem_array((count) + 1, sizeof(*(pointer)))))

static bool read_tables(struct program_code *code, struct tables *tables)
{
	struct bpf_prog_info sizes = {0};

	if (!query(code->id, &sizes))
		return false;
	tables->info = (struct bpf_prog_info){
		.jited_prog_len = sizes.jited_prog_len,
		.jited_prog_insns = ALLOCATE(code->image.items, sizes.jited_prog_len),
		.xlated_prog_len = sizes.xlated_prog_len,
		.xlated_prog_insns = ALLOCATE(code->insns.items,
					      sizes.xlated_prog_len / sizeof(struct bpf_insn)),
		.nr_jited_ksyms = sizes.nr_jited_ksyms,
		.jited_ksyms = ALLOCATE(tables->addresses, sizes.nr_jited_ksyms),
		.nr_jited_func_lens = sizes.nr_jited_func_lens,
		.jited_func_lens = ALLOCATE(tables->sizes, sizes.nr_jited_func_lens),
		.nr_func_info = sizes.nr_func_info,
		.func_info_rec_size = sizeof(*tables->functions),
		.func_info = ALLOCATE(tables->functions, sizes.nr_func_info),
		.nr_line_info = sizes.nr_line_info,
		.line_info_rec_size = sizeof(*tables->lines),
		.line_info = ALLOCATE(tables->lines, sizes.nr_line_info),
		.nr_jited_line_info = sizes.nr_jited_line_info,
		.jited_line_info_rec_size = sizeof(*tables->line_addresses),
		.jited_line_info = ALLOCATE(tables->line_addresses, sizes.nr_jited_line_info),
	};
	if (!query(code->id, &tables->info))
		return false;
	/* The kernel clears the pointer of whatever it hides. */
	if (tables->info.jited_prog_insns)
		code->image.count = sizes.jited_prog_len;
	if (tables->info.xlated_prog_insns)
		code->insns.count = sizes.xlated_prog_len / sizeof(struct bpf_insn);
	if (sizes.btf_id)
		tables->btf = btf__load_from_kernel_by_id(sizes.btf_id);
	return true;
}

static void add_functions(struct program_code *code, const struct tables *tables)
{
	const struct bpf_prog_info *info = &tables->info;
	uint32_t offset = 0;

	for (uint32_t i = 0; code->image.count && info->jited_ksyms && i < info->nr_jited_ksyms;
	     i++) {
		const struct btf_type *type =
			tables->btf && i < info->nr_func_info
				? btf__type_by_id(tables->btf, tables->functions[i].type_id)
				: NULL;
		char *name = type ? mem_string(btf__name_by_offset(tables->btf, type->name_off))
			     : i  ? mem_printf("%s.%u", code->name, i)
				  : mem_string(code->name);

		vec_push(&code->functions,
			 (struct program_code_function){
				 .name = dict_intern(&code->strings, name),
				 .address = tables->addresses[i],
				 .offset = offset,
				 .size_bytes = tables->sizes[i],
				 .first_bytecode = type ? tables->functions[i].insn_off : 0});
		offset += tables->sizes[i];
		free(name);
	}
}

static const char *source_text(struct program_code *code, const struct btf *btf, uint32_t offset)
{
	const char *line = btf__name_by_offset(btf, offset) ?: "";
	char *copy = mem_string(line + strspn(line, " \t"));

	for (char *at = copy; *at; at++)
		if (isspace((unsigned char)*at))
			*at = ' ';
	line = dict_intern(&code->strings, copy);
	free(copy);
	return line;
}

static void add_lines(struct program_code *code, const struct tables *tables)
{
	if (!tables->btf || !tables->info.jited_line_info)
		return;
	for (uint32_t i = 0; i < tables->info.nr_jited_line_info; i++) {
		const struct bpf_line_info *line = &tables->lines[i];

		vec_for_each(function, &code->functions) {
			uint64_t offset = tables->line_addresses[i] - function->address;

			if (offset >= function->size_bytes)
				continue;
			/* The compiler's own instructions, of line 0, stay with the line before. */
			if (!BPF_LINE_INFO_LINE_NUM(line->line_col) && offset)
				continue;
			vec_push(
				&code->lines,
				(struct program_code_line){
					.file = source_text(code, tables->btf, line->file_name_off),
					.text = source_text(code, tables->btf, line->line_off),
					.number = BPF_LINE_INFO_LINE_NUM(line->line_col),
					.offset = function->offset + offset,
					.first_bytecode = line->insn_off});
		}
	}
}

/* The value of a map that holds globals is a section of the object. */
static void read_globals(struct program_code *code, uint32_t map_id, const struct map_facts *facts)
{
	struct btf *btf = facts->value_type_id ? btf__load_from_kernel_by_id(facts->btf_id) : NULL;
	const struct btf_type *section = btf ? btf__type_by_id(btf, facts->value_type_id) : NULL;

	for (size_t i = 0; section && btf_is_datasec(section) && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *place = btf_var_secinfos(section) + i;
		const char *name =
			btf__name_by_offset(btf, btf__type_by_id(btf, place->type)->name_off);

		vec_push(&code->globals,
			 (struct program_global){.name = dict_intern(&code->strings, name),
						 .map_id = map_id,
						 .offset = place->offset,
						 .size_bytes = place->size});
	}
	btf__free(btf);
}

static void read_maps(struct program_code *code)
{
	vec_for_each(id, &code->maps) {
		struct map_facts facts;

		if (!map_describe(*id, &facts, &code->tail_calls) || !*facts.name ||
		    map_get(&code->map_names, *id))
			continue;
		map_put(&code->map_names, *id, (char *)dict_intern(&code->strings, facts.name));
		if (strchr(facts.name, '.'))
			read_globals(code, *id, &facts);
	}
}

struct program_code *code_fetch(uint32_t id)
{
	struct loaded_program program;
	struct tables tables = {0};

	if (!program_read(id, &program))
		return NULL;
	struct program_code *code =
		code_create(id, program.name, program.tag, program_type_name(program.type));

	code->maps = program.maps;
	if (read_tables(code, &tables)) {
		add_functions(code, &tables);
		add_lines(code, &tables);
		read_maps(code);
	} else {
		code_destroy(code);
		code = NULL;
	}
	btf__free(tables.btf);
	free(tables.addresses);
	free(tables.line_addresses);
	free(tables.sizes);
	free(tables.functions);
	free(tables.lines);
	return code;
}

void code_refresh(struct program_code *code)
{
	query(code->id, &(struct bpf_prog_info){.jited_prog_len = code->image.count,
						.jited_prog_insns = (uintptr_t)code->image.items});
	read_maps(code);
}

void code_destroy(struct program_code *code)
{
	vec_free(&code->functions);
	vec_free(&code->lines);
	vec_free(&code->machine);
	vec_free(&code->bytecode);
	vec_free(&code->image);
	vec_free(&code->insns);
	dict_free(&code->strings, NULL);
	map_free(&code->map_names, NULL);
	vec_free(&code->globals);
	vec_free(&code->maps);
	vec_free(&code->tail_calls);
	map_free(&code->hits, free);
	free(code);
}

void hits_add(struct hits *hits, const struct hits *more)
{
	for (size_t i = 0; more && i < MAX_COUNTERS; i++)
		hits->samples[i] += more->samples[i];
	hits->helper_samples += more ? more->helper_samples : 0;
}
