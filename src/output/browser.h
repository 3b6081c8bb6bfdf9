/* Reading a document on the screen: search, the hottest lines, following links. */
#pragma once

#include "output/document.h"

/* Set page, and zero the rest. The page must have a line, and the screen must be open. */
struct browser {
	const struct document *page;
	size_t cursor, top;
	VEC(size_t) trail; /* the lines that links were followed from */
	char pattern[80];
	bool is_typing;
	const char *notice;
};

void browser_draw(const struct browser *browser);
/* Takes what screen_read_key() gave. Returns false when the user leaves. */
bool browser_press(struct browser *browser, int key);
void browser_free(struct browser *browser);

/* Does all that until the user leaves. */
void screen_browse(const struct document *page);
