#include "runtimes/v8/layout.h"

#include <string.h>

#include "base/affix.h"
#include "runtimes/runtime.h"

#define PREFIX "v8dbg_"
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

/* What the symbols do not tell, for each version of V8 that a release of Node has kept. */
static const struct version {
	int32_t major;
	int32_t minor;
	struct v8_layout layout;
} versions[] = {
	/* Node 18 */
	{.major = 10,
	 .minor = 2,
	 .layout = {.page_flags = 8,
		    .bytecode_positions = 32,
		    .bytecode_constants = 16,
		    .code_data = 16,
		    .literals_index = 2,
		    .shared_index = 6,
		    .inlinings_index = 7}},
	/* Node 20 */
	{.major = 11,
	 .minor = 3,
	 .layout = {.page_flags = 8,
		    .bytecode_positions = 32,
		    .bytecode_constants = 16,
		    .code_data = 16,
		    .code_flags = 48,
		    .code_size = 56}},
	/* Node 22 */
	{.major = 12,
	 .minor = 4,
	 .layout = {.bytecode_positions = 24, .bytecode_constants = 40, .code_data = 8}},
	/* Node 24 */
	{.major = 13,
	 .minor = 6,
	 .layout = {.bytecode_positions = 24,
		    .bytecode_constants = 40,
		    .code_data = 8,
		    .has_fixed_scope_position = true}},
	/* Node 26 */
	{.major = 14,
	 .minor = 6,
	 .layout = {.bytecode_positions = 24,
		    .bytecode_constants = 40,
		    .code_data = 8,
		    .has_fixed_scope_position = true,
		    .has_position_flags = true}},
};

#define NEEDED(member, name_)                                                                      \
	{                                                                                          \
		.offset = offsetof(struct v8_layout, member), .name = (name_), .is_needed = true   \
	}
#define IF_ANY(member, name_)                                                                      \
	{                                                                                          \
		.offset = offsetof(struct v8_layout, member), .name = (name_)                      \
	}

/* These are the beginnings of names, whose ends spell C++ types that change between versions. */
static const struct field {
	size_t offset;
	const char *name;
	bool is_needed;
} fields[] = {
	NEEDED(types.byte_array, "type_ByteArray__"),
	IF_ANY(types.trusted_byte_array, "type_TrustedByteArray__"),
	NEEDED(types.bytecode, "type_BytecodeArray__"),
	NEEDED(types.code, "type_Code__"),
	IF_ANY(types.instruction_stream, "type_InstructionStream__"),
	NEEDED(types.debug_info, "type_DebugInfo__"),
	NEEDED(types.interpreter_data, "type_InterpreterData__"),
	NEEDED(types.scope_info, "type_ScopeInfo__"),
	NEEDED(types.script, "type_Script__"),
	NEEDED(types.shared, "type_SharedFunctionInfo__"),
	IF_ANY(types.shared_wrapper, "type_SharedFunctionInfoWrapper__"),
	NEEDED(types.weak_array, "type_WeakFixedArray__"),
	NEEDED(function_shared, "class_JSFunction__shared__"),
	NEEDED(shared_name, "class_SharedFunctionInfo__name_or_scope_info__"),
	NEEDED(shared_script, "class_SharedFunctionInfo__script_"),
	NEEDED(shared_flags, "class_SharedFunctionInfo__flags__"),
	NEEDED(scope_variables_index, "scopeinfo_idx_first_vars"),
	/* A script of JavaScript has its functions in the same field. */
	NEEDED(script_functions, "class_Script__wasm_weak_instance_list__"),
	NEEDED(bytecode_data, "class_BytecodeArray__data__"),
	NEEDED(instructions, "class_InstructionStream__instruction_start__"),
	NEEDED(instructions, "class_Code__instruction_start__uintptr_t"),
	NEEDED(code_flags, "class_Code__flags__"),
	NEEDED(code_size, "class_Code__instruction_size__"),
	NEEDED(baseline_kind, "CodeKindBaseline"),
	NEEDED(literals_index, "DeoptimizationDataLiteralArrayIndex"),
	NEEDED(shared_index, "DeoptimizationDataSharedFunctionInfoIndex"),
	NEEDED(shared_index, "DeoptimizationDataWrappedSharedFunctionInfoIndex"),
	NEEDED(inlinings_index, "DeoptimizationDataInliningPositionsIndex"),
};

static uint16_t *field_in(struct v8_layout *layout, const struct field *field)
{
	return (uint16_t *)((char *)layout + field->offset);
}

static int32_t exported_number(const struct binary *binary, const char *name)
{
	uint64_t address = binary_export(binary, name, NULL);
	int32_t number;

	return address && elf_file_read(binary->file, address, &number, sizeof(number)) ? number
											: 0;
}

/* The table has a row for each width of operands. */
static void read_bytecode_sizes(const struct binary *binary, const struct symbol *symbol,
				struct v8_layout *layout)
{
	if (symbol->size_bytes <= sizeof(layout->bytecode_sizes) &&
	    elf_file_read(binary->file, symbol->address, layout->bytecode_sizes,
			  symbol->size_bytes))
		layout->bytecode_count = symbol->size_bytes / V8_BYTECODE_SCALES;
}

static void read_symbol(const struct binary *binary, const struct symbol *symbol,
			struct v8_layout *layout)
{
	if (strcmp(symbol->name, BYTECODE_SIZES) == 0)
		read_bytecode_sizes(binary, symbol, layout);
	if (!starts_with(symbol->name, PREFIX))
		return;
	for (const struct field *field = fields; field < fields + ARRAY_COUNT(fields); field++)
		if (starts_with(symbol->name + strlen(PREFIX), field->name))
			elf_file_read(binary->file, symbol->address, field_in(layout, field),
				      sizeof(uint16_t));
}

static int find_version(const struct binary *binary, struct v8_layout *layout, struct error *err)
{
	int32_t major = exported_number(binary, "_ZN2v88internal7Version6major_E");
	int32_t minor = exported_number(binary, "_ZN2v88internal7Version6minor_E");

	for (size_t i = 0; i < ARRAY_COUNT(versions); i++) {
		if (versions[i].major == major && versions[i].minor == minor) {
			*layout = versions[i].layout;
			return 0;
		}
	}
	return error_set(err,
			 "it has V8 %d.%d, and hookline knows those of Node 18, 20, 22, 24 and 26",
			 major, minor);
}

int v8_layout_read(struct binary *binary, struct v8_layout *layout, struct error *err)
{
	if (binary->file->header.e_machine != EM_X86_64)
		return error_set(err, "hookline reads V8's frames only on x86-64");
	if (exported_number(binary, PREFIX "TaggedSize") != sizeof(uint64_t))
		return error_set(err, "its V8 was built with compressed pointers");
	if (find_version(binary, layout, err) < 0)
		return -1;
	vec_for_each(symbol, &binary_symtab(binary)->symbols)
		if (symbol->kind == SYMBOL_DATA)
			read_symbol(binary, symbol, layout);
	for (const struct field *field = fields; field < fields + ARRAY_COUNT(fields); field++)
		if (field->is_needed && !*field_in(layout, field))
			return error_set(err, "its V8 lacks the symbol " PREFIX "%s", field->name);
	return 0;
}
