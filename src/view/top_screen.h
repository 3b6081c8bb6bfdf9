/* Draws top's rows, and moves a cursor over them. The screen must be open. */
#pragma once

#include "view/top_rows.h"

/* Set rows and target, and zero the rest. */
struct top_view {
	const struct top_rows *rows;
	const char *target;
	char *notice;	    /* in place of the keys, until the next is pressed; the view frees it */
	char *selected_key; /* the cursor stays on it as rows change places */
	size_t cursor;	    /* among the rows that can be chosen */
	size_t first_line;
	bool shows_all; /* and not only as many of each kind as leave room for the others */
};

/* Applies a key, or ERR for none, and draws. Returns the row under the cursor, or NULL. */
const struct top_row *top_view_show(struct top_view *view, int key);
void top_view_free(struct top_view *view);
