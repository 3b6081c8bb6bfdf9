/* What each format's file gives to render.c. */
#pragma once

#include "output/render.h"

void text_write_result(struct renderer *renderer, const struct result *result);
void text_write_rows(struct renderer *renderer, const struct table *table);

void json_write_result(FILE *out, const struct result *result, bool is_one_line);
void json_write_rows(FILE *out, const struct table *table);
/* With its quotes. Invalid bytes become U+FFFD, and it is safe inside an HTML script element. */
void json_write_string(FILE *out, const char *text);

int csv_write_result(struct renderer *renderer, const struct result *result, struct error *err);
void csv_write_rows(struct renderer *renderer, const struct table *table, uint64_t start_ns);
/* Quoted where needed, and never a formula to a spreadsheet. */
void csv_write_text(FILE *out, const char *text);

int folded_write_result(FILE *out, const struct result *result, struct error *err);
int pprof_write_result(FILE *out, const struct result *result, struct error *err);
