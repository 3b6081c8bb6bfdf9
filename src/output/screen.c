#include "output/screen.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"

enum { ESCAPE_DELAY_MS = 50 };

/* A process has one screen, as ncurses has it. */
static int stopping_fd = -1;

bool screen_is_possible(void)
{
	const char *terminal = getenv("TERM");

	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && terminal && *terminal &&
	       strcmp(terminal, "dumb") != 0;
}

int screen_open(int stop_fd, struct error *err)
{
	stopping_fd = stop_fd;
	setlocale(LC_CTYPE, "");
	if (!newterm(NULL, stdout, stdin) && !newterm("xterm", stdout, stdin)) {
		error_set(err, "cannot drive the terminal '%s'", getenv("TERM"));
		return error_hint(err, "--format text prints without a screen");
	}
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	start_color();
	use_default_colors();
	init_pair(PAIR_SOURCE, COLOR_CYAN, -1);
	init_pair(PAIR_WARM, COLOR_YELLOW, -1);
	init_pair(PAIR_HOT, COLOR_RED, -1);
	return 0;
}

void screen_close(void)
{
	endwin();
}

void screen_put(int row, unsigned attributes, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args), *escaped = text_escape(text);

	va_end(args);
	attrset(attributes);
	mvhline(row, 0, ' ' | attributes, COLS);
	for (const char *at = escaped;
	     *at && getcury(stdscr) == row && getcurx(stdscr) < COLS - 1;) {
		uint32_t code;
		size_t length = max_u64(utf8_decode(at, &code), 1);

		addnstr(at, (int)length);
		at += length;
	}
	free(text);
	free(escaped);
}

int screen_read_key(int timeout_ms)
{
	struct pollfd ends[] = {{.fd = STDIN_FILENO}, {.fd = stopping_fd, .events = POLLIN}};

	timeout(timeout_ms);
	int key = getch();

	return poll(ends, ARRAY_COUNT(ends), 0) > 0 ? SCREEN_GONE : key;
}

void screen_move(int key, size_t count, size_t height, size_t *cursor, size_t *top)
{
	if (key == KEY_UP || key == 'k')
		*cursor -= *cursor > 0;
	else if (key == KEY_DOWN || key == 'j')
		++*cursor;
	else if (key == KEY_PPAGE)
		*cursor -= min_u64(*cursor, height);
	else if (key == KEY_NPAGE || key == ' ')
		*cursor += height;
	else if (key == KEY_HOME || key == 'g')
		*cursor = 0;
	else if (key == KEY_END || key == 'G')
		*cursor = count;
	*cursor = min_u64(*cursor, count ? count - 1 : 0);
	*top = min_u64(*top, *cursor);
	if (height && *cursor >= *top + height)
		*top = *cursor + 1 - height;
}
