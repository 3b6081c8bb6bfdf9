/* The terminal that the full-screen views share. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Whether standard input and output are a terminal that can move its cursor. */
bool screen_is_possible(void);
/* Once stop_fd is readable, the screen counts as gone. It may be -1. */
int screen_open(int stop_fd, struct error *err);
void screen_close(void);

/* Fills a row with the text, cut to the screen's width. attributes are ncurses's. */
void screen_put(int row, unsigned attributes, const char *format, ...) PRINTF_LIKE(3);
/* After a stop signal, or when the terminal has closed. */
enum { SCREEN_GONE = -2 };
/* The next key, SCREEN_GONE, or ERR after timeout_ms. */
int screen_read_key(int timeout_ms);
/* Applies a key that moves a cursor over count rows, of which height are visible from *top on. */
void screen_move(int key, size_t count, size_t height, size_t *cursor, size_t *top);

enum { PAIR_SOURCE = 1, PAIR_WARM, PAIR_HOT };
