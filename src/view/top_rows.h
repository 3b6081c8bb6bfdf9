/* The rows of top's screen, from each interval's results of report, requests and why. */
#pragma once

#include "base/result.h"
#include "model/model.h"
#include "output/document.h"

enum top_section { TOP_FINDINGS, TOP_ENDPOINTS, TOP_THREADS, TOP_SECTIONS };

struct top_row {
	char *key; /* the same in each interval, so that the cursor can stay on it */
	char *text;
	char *title;		     /* over its stacks; NULL for a finding */
	uint32_t thread_rank;	     /* of a thread within its process, from 1; else 0 */
	struct thread_filter filter; /* whose stacks are the row's */
	struct document finding;     /* in full, if it is one */
	uint64_t seen_ns;	     /* the end of the interval that it is from */
};

struct top_row_list {
	struct top_row *items;
	size_t count;
	size_t capacity;
};

/* A zeroed one is empty. */
struct top_rows {
	struct top_row_list sections[TOP_SECTIONS];
	char *summary;	 /* NULL before the first interval */
	uint64_t now_ns; /* the end of the last */
	uint64_t lost_events;
};

extern const char *const top_headings[TOP_SECTIONS];

/* Replaces the section that the result is for. A finding stays for a while after it was made. */
void top_rows_update(struct top_rows *rows, const struct result *result);
void top_rows_free(struct top_rows *rows);
