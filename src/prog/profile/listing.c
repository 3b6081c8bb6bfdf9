/* What the listings of machine code and of bytecode share. */
#include <stdio.h>
#include <string.h>

#include "prog/profile/code.h"

const char *code_hex(struct program_code *code, const void *bytes, size_t size_bytes)
{
	char hex[64] = "";

	for (size_t i = 0; i < size_bytes && 2 * i + 2 < sizeof(hex); i++)
		snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
	return dict_intern(&code->strings, hex);
}

static const struct program_global *find_global(const struct program_code *code,
						const struct bpf_insn *load)
{
	vec_for_each(global, &code->globals)
		if (load->src_reg == BPF_PSEUDO_MAP_VALUE &&
		    global->map_id == (uint32_t)load->imm &&
		    load[1].imm - global->offset < global->size_bytes)
			return global;
	return NULL;
}

const char *code_map_name(struct program_code *code, const struct bpf_insn *load)
{
	struct bytes text = {0};

	if (load->code != (BPF_LD | BPF_IMM | BPF_DW) ||
	    (load->src_reg != BPF_PSEUDO_MAP_FD && load->src_reg != BPF_PSEUDO_MAP_VALUE))
		return NULL;
	const struct program_global *global = find_global(code, load);
	const char *map = map_get(&code->map_names, (uint32_t)load->imm);
	uint32_t offset = load[1].imm - (global ? global->offset : 0);

	if (global)
		bytes_printf(&text, "global %s", global->name);
	else if (map)
		bytes_printf(&text, "map %s", map);
	else
		bytes_printf(&text, "map %d", load->imm);
	if (load->src_reg == BPF_PSEUDO_MAP_VALUE && (offset || !global))
		bytes_printf(&text, "+%u", offset);
	const char *name = dict_intern(&code->strings, (char *)text.items);

	vec_free(&text);
	return name;
}

static int compare_offset(const void *offset, const void *instruction)
{
	return ORDER(*(const uint64_t *)offset,
		     ((const struct listed_instruction *)instruction)->offset);
}

/* Returns NULL unless the instruction is a jump that has no label yet. */
static struct listed_instruction *find_target(const struct listing *listing,
					      const struct listed_instruction *jump)
{
	char *end;
	uint64_t offset = strtoull(jump->target, &end, 10);

	return *jump->target && !*end ? bsearch(&offset, listing->items, listing->count,
						sizeof(*jump), compare_offset)
				      : NULL;
}

void code_label_jumps(struct program_code *code, struct listing *listing)
{
	unsigned labels = 0;
	char label[16];

	vec_for_each(jump, listing) {
		struct listed_instruction *target = find_target(listing, jump);

		if (target)
			target->label = "?";
	}
	vec_for_each(instruction, listing) {
		if (*instruction->label) {
			snprintf(label, sizeof(label), ".L%u", ++labels);
			instruction->label = dict_intern(&code->strings, label);
		}
	}
	vec_for_each(jump, listing) {
		const struct listed_instruction *target = find_target(listing, jump);

		if (!target)
			continue;
		char *text = mem_printf("%s%s", jump->text, target->label);

		jump->text = dict_intern(&code->strings, text);
		jump->target = target->label;
		free(text);
	}
}
