#include "cli/message.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

static bool has_status;

void message_clear_status(void)
{
	if (has_status)
		fputs("\r\033[K", stderr);
	has_status = false;
}

static void print_line(const char *prefix, const char *text)
{
	char *escaped = text_escape(text);

	message_clear_status();
	fprintf(stderr, "%s%s\n", prefix, escaped);
	free(escaped);
}

void message_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args);
	va_end(args);
	print_line("hookline: ", text);
	free(text);
}

void message_warnings(const struct strings *warnings)
{
	vec_for_each(warning, warnings)
		print_line("hookline: warning: ", *warning);
}

void message_error(const struct error *err)
{
	char *hint = mem_string(err->hint);
	char *state = NULL;

	print_line("hookline: ", err->message);
	for (char *line = strtok_r(hint, "\n", &state); line; line = strtok_r(NULL, "\n", &state))
		print_line("  ", line);
	free(hint);
}

void message_status(const char *format, ...)
{
	va_list args;

	if (!isatty(STDERR_FILENO))
		return;
	va_start(args, format);
	char *text = mem_vprintf(format, args);
	va_end(args);
	fprintf(stderr, "\r%s\033[K", text);
	free(text);
	has_status = true;
}
