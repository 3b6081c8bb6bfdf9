/* Writes results. Renderers know the shapes of base/table.h and no analysis. */
#pragma once

#include <stdio.h>

#include "base/result.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_JSONL,
	FORMAT_CSV,
	FORMAT_FOLDED,
	FORMAT_SVG,
	FORMAT_PPROF
};

struct renderer {
	FILE *out;
	enum format format;
	const char *table_key; /* the table that CSV shows, or NULL for the first */
	bool shows_all_rows;   /* text ignores text_rows */
	bool is_interval;      /* each result is one of a series */
	FILE *held_intervals;  /* NULL, or where JSON keeps them until their result is written */
	/* Kept by the renderers: */
	bool has_header;
	bool has_streamed;
};

int format_parse(const char *name, enum format *format, struct error *err);

/* Fails if the result has nothing that the format can show. Write errors stay in the FILE. */
int render_result(struct renderer *renderer, const struct result *result, struct error *err);

/* Adds the result to held_intervals. */
int render_hold_interval(struct renderer *renderer, const struct result *interval,
			 struct error *err);

/* Whether the format can write rows as they come, ahead of their result. */
bool render_can_stream(const struct renderer *renderer, const struct table *table);
/* Writes the rows and clears the table. */
void render_stream(struct renderer *renderer, struct table *table);
