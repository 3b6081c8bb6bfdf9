/* A profile's samples by instruction and by source line. Shares are of the programs shown. */
#pragma once

#include "output/document.h"
#include "prog/profile/profile.h"

/* One line of source in one program, wherever the compiler spread its instructions. */
struct source_line {
	const struct program_code *code;
	const struct program_code_line *line;
	struct hits hits;
};

struct annotation {
	const struct profile *profile;
	bool shows_bytecode, hides_source;
	/* Filled by annotation_open(): */
	VEC(const struct program_code *) codes; /* hottest first */
	VEC(struct source_line *) hot_lines;	/* hottest first */
	struct dict lines;
	struct hits total;
	struct result *result;
	/* The result's tables have a column for each event, so their shapes are made here. */
	struct table_shape instruction_shape, line_shape;
	struct strings keys;
};

/* The profile must have its listings, and outlast the annotation. Close it even if this fails. */
int annotation_open(struct annotation *annotation, struct error *err);
void annotation_close(struct annotation *annotation);

/* Returns NULL for an instruction of the prologue, or one without a line. */
const struct source_line *annotation_line(const struct annotation *annotation,
					  const struct program_code *code,
					  const struct listed_instruction *instruction);
const struct listing *annotation_listing(const struct annotation *annotation,
					 const struct program_code *code);

/* Appends the hottest lines and the interleaved listing. */
void annotation_write_page(const struct annotation *annotation, struct document *page);
