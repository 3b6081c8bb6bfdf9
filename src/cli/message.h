/* What hookline says on standard error. Names inside a message cannot control the terminal. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

void message_note(const char *format, ...) PRINTF_LIKE(1);
void message_warnings(const struct strings *warnings);
/* A newline in the hint starts a new line; one in the message is escaped. */
void message_error(const struct error *err);

/* A line that the next message replaces. It is shown only on a terminal. */
void message_status(const char *format, ...) PRINTF_LIKE(1);
void message_clear_status(void);
