/* Untrusted text: decoding it, and making it safe for a terminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Returns the length of the valid UTF-8 character at text and stores it, or returns 0. */
size_t utf8_decode(const char *text, uint32_t *code_point);
/* Writes a character's one to four bytes, and returns how many. */
size_t utf8_put(uint32_t code_point, uint8_t *out);
/* The length of the mark that some editors put first in a file, or 0. */
size_t byte_order_mark_bytes(const char *text);

/* Whether printing the character could disturb a terminal. */
bool text_is_control(uint32_t code);
/* A copy with control characters and invalid bytes written as \xNN. The caller frees it. */
char *text_escape(const char *text) __attribute__((returns_nonnull));
/* Writes text_escape(text). */
void text_print(FILE *out, const char *text);
/* The terminal columns that escaped text takes. */
size_t text_width(const char *text);

/* How many edits of one character, or swaps of two, turn one into the other, for "did you mean". */
size_t text_distance(const char *left, const char *right);
