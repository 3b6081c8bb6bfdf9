/* What each format's file gives to render.c. */
#pragma once

#include "output/render.h"

void text_write_result(struct renderer *renderer, const struct result *result);
void text_write_rows(struct renderer *renderer, const struct table *table);

void json_write_result(FILE *out, const struct result *result, bool is_one_line);
/* Adds one of a result's intervals to a file in which they wait for that result. */
void json_hold_interval(FILE *held, const struct result *interval);
/* The result, with those as its intervals. Returns false if they could not be kept or read. */
bool json_write_with_held(FILE *out, const struct result *result, FILE *held);
/*
 * On one line, for a page. The first row of each table also has "$units": for each key of the rows,
 * cell_type_name() of its column.
 */
void json_write_with_units(FILE *out, const struct result *result);
/* "ns", "time", "bytes", "count", "id" and so on. */
const char *cell_type_name(enum cell_type type);
void json_write_rows(FILE *out, const struct table *table);
/* A result whose last table comes in parts, none of them empty. */
void json_begin_rows(FILE *out, const struct result *result, const char *key);
void json_add_rows(FILE *out, const struct table *table, bool is_first);
void json_end_rows(FILE *out);
/* With its quotes. Invalid bytes become U+FFFD, and it is safe inside an HTML script element. */
void json_write_string(FILE *out, const char *text);

int csv_write_result(struct renderer *renderer, const struct result *result, struct error *err);
void csv_write_rows(struct renderer *renderer, const struct table *table, uint64_t start_ns);
/* Quoted where needed, and never a formula to a spreadsheet. */
void csv_write_text(FILE *out, const char *text);
/* What csv_write_text() writes. The caller frees it. */
char *csv_quote(const char *text) __attribute__((returns_nonnull));
void csv_write_integer(FILE *out, int64_t value);

int folded_write_result(FILE *out, const struct result *result, struct error *err);
int pprof_write_result(FILE *out, const struct result *result, struct error *err);
