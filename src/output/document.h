/* Lines of text with heat and links, which a file, a web page or a terminal can show. */
#pragma once

#include <stdio.h>

#include "base/result.h"

enum line_kind { LINE_PLAIN, LINE_HEADING, LINE_SOURCE, LINE_CODE };

/* The page frees the strings. */
struct document_line {
	enum line_kind kind;
	char *text;   /* safe for a terminal */
	char *anchor; /* by which links reach it, or NULL */
	char *target; /* the anchor that it links to, or NULL */
	double heat;  /* from 0 to 1 */
};

/* A zeroed one is empty. */
struct document {
	struct document_line *items;
	size_t count;
	size_t capacity;
};

/* The line stays where it is until the next one is added. */
struct document_line *document_add(struct document *page, enum line_kind kind, const char *format,
				   ...) PRINTF_LIKE(3) __attribute__((returns_nonnull));
void document_add_warnings(struct document *page, const struct strings *warnings);
/* Adds the result as the text format shows it. */
void document_add_result(struct document *page, const struct result *result);
void document_free(struct document *page);

/* The index of the line that this one links to, or -1. */
ssize_t page_follow(const struct document *page, const struct document_line *line);

void document_write_text(const struct document *page, FILE *out);
/* One file that needs nothing else, and has no script. */
void document_write_html(const struct document *page, const char *title, FILE *out);
