/* uprobe:PATH@FILE:LINE[:COLUMN], found in DWARF's table of lines. */
#include <dwarf.h>

#include "script/probes/probe.h"
#include "symbols/source.h"

/* Where the statement begins in one function, or in one inlined copy of a function. */
struct start {
	uint64_t address;
	const struct symbol *symbol;
	Dwarf_Off copy;
};

struct line_search {
	const char *file;
	uint64_t line;
	uint64_t column; /* 0 for any */
	bool has_file;
	VEC(struct start) starts;
};

static bool ends_with_path(const char *path, const char *end)
{
	size_t length = strlen(path);

	end += starts_with(end, "./") ? 2 : 0;
	if (length < strlen(end))
		return false;
	size_t start = length - strlen(end);

	return is_same(path + start, end) && (!start || path[start - 1] == '/');
}

/* The table's names may be relative to where the compiler ran. */
static bool is_wanted_file(const char *path, const char *wanted)
{
	return path && (ends_with_path(path, wanted) ||
			(*path != '/' && *wanted == '/' && ends_with_path(wanted, path)));
}

static bool is_wanted(struct line_search *search, Dwarf_Line *row)
{
	bool is_statement = false;
	bool is_end = false;
	int line = 0;
	int column = 0;

	dwarf_lineno(row, &line);
	if ((search->has_file && (uint64_t)line != search->line) ||
	    !is_wanted_file(dwarf_linesrc(row, NULL, NULL), search->file))
		return false;
	search->has_file = true;
	dwarf_linecol(row, &column);
	dwarf_linebeginstatement(row, &is_statement);
	dwarf_lineendsequence(row, &is_end);
	return is_statement && !is_end && (uint64_t)line == search->line &&
	       (!search->column || (uint64_t)column == search->column);
}

/* The innermost inlined call that holds the address, or 0. */
static Dwarf_Off inlined_copy_at(struct source_index *index, uint64_t address)
{
	Dwarf_Die *function = source_index_function(index, address);
	Dwarf_Off copy = 0;
	Dwarf_Die die;

	for (int end = function ? dwarf_child(function, &die) : 1; !end;) {
		if (dwarf_haspc(&die, address) != 1) {
			end = dwarf_siblingof(&die, &die);
			continue;
		}
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			copy = dwarf_dieoffset(&die);
		end = dwarf_child(&die, &die);
	}
	return copy;
}

/* A line has several rows, and only the first is passed once each time that it runs. */
static void add_start(struct script *script, struct line_search *search, struct start start)
{
	vec_for_each(known, &search->starts) {
		if (known->symbol == start.symbol && known->copy == start.copy) {
			known->address =
				start.address < known->address ? start.address : known->address;
			return;
		}
	}
	list_push(script, &search->starts, start);
}

static void find_starts(struct script *script, struct line_search *search, struct binary *binary,
			struct source_index *index)
{
	Dwarf_Lines *rows;
	size_t count;
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL; dwarf_get_units(source_index_dwarf(index), unit, &unit, NULL,
						    NULL, &die, NULL) == 0;) {
		if (dwarf_getsrclines(&die, &rows, &count) != 0)
			continue;
		for (size_t i = 0; i < count; i++) {
			Dwarf_Line *row = dwarf_onesrcline(rows, i);
			struct start start = {0};

			if (!is_wanted(search, row) || dwarf_lineaddr(row, &start.address) != 0 ||
			    !(start.symbol = symtab_at(binary_symtab(binary), start.address)))
				continue;
			start.copy = inlined_copy_at(index, start.address);
			add_start(script, search, start);
		}
	}
}

static void add_point(struct script *script, struct probe_search *search, struct uprobe_file *file,
		      const char *place, const struct start *start)
{
	struct function function = {.address = start->symbol->address,
				    .size_bytes = start->symbol->size_bytes,
				    .name = (char *)start->symbol->name};

	if (elf_file_offset_of(file->binary->file, function.address, &function.file_offset) &&
	    search_add_user_function(script, search, file, "", &function,
				     start->address - function.address))
		(*vec_last(&search->found))->name = script_printf(script, "uprobe:%s", place);
	else if (search->why_none.message[0])
		script_warn(script, "a copy of %s in %s is left out: %s", place, function.name,
			    search->why_none.message);
}

static void find_in_binary(struct script *script, struct probe_search *search,
			   struct uprobe_file *file, const char *path)
{
	struct binary *binary = file->binary;
	struct source_index *index = script_source_index(script, binary->debug ?: binary->file);
	struct line_search lines = {.file = strrchr(search->parts[0], '@') + 1};
	const char *column = search->part_count == 3 ? search->parts[2] : NULL;
	const char *place =
		script_printf(script, "%s@%s:%s%s%s", path, lines.file, search->parts[1],
			      column ? ":" : "", column ? column : "");

	if (!parse_probe_count(search->parts[1], &lines.line) ||
	    (column && !parse_probe_count(column, &lines.column)))
		fail(script, search->at, "a line is written like uprobe:./app@main.c:12");
	if (index)
		find_starts(script, &lines, binary, index);
	if (!index)
		error_set(&search->why_none, "%s has no debug information: build it with -g", path);
	else if (!lines.has_file)
		error_set(&search->why_none, "%s has no code from %s", path, lines.file);
	else if (!lines.starts.count)
		error_set(&search->why_none, "no statement begins at %s", place);
	vec_for_each(start, &lines.starts)
		add_point(script, search, file, place, start);
}

void search_source_line(struct script *script, struct probe_search *search)
{
	const char *path = search->parts[0];

	if (search->provider->is_return)
		fail(script, search->at, "a line has no return: use uprobe");
	search_binaries(script, search,
			script_printf(script, "%.*s", (int)(strrchr(path, '@') - path), path),
			find_in_binary);
}
