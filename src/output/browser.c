#include "output/browser.h"

#include <curses.h>
#include <string.h>

#include "base/units.h"
#include "output/screen.h"

#define WARM 0.005
#define HOT 0.05
enum { KEY_ESCAPE = 27, KEY_RUBOUT = 127, WAIT_MS = 200 };

static size_t visible_rows(void)
{
	return LINES > 1 ? (size_t)LINES - 1 : 1;
}

static unsigned attributes_of(const struct document_line *line)
{
	unsigned weight =
		line->kind == LINE_HEADING || line->kind == LINE_SOURCE ? A_BOLD : A_NORMAL;

	if (line->heat >= WARM)
		return weight | COLOR_PAIR(line->heat >= HOT ? PAIR_HOT : PAIR_WARM);
	return weight | (line->kind == LINE_SOURCE ? COLOR_PAIR(PAIR_SOURCE) : 0);
}

static bool has_kind(const struct document *page, enum line_kind kind)
{
	vec_for_each(line, page)
		if (line->kind == kind)
			return true;
	return false;
}

static const char *list_keys(const struct document *page)
{
	if (has_kind(page, LINE_CODE))
		return "/ search  n next  h hottest  Tab next hottest  Enter follow  Left back  q quit";
	return has_kind(page, LINE_HEADING) ? "Tab next heading  / search  n next  q back"
					    : "/ search  n next  q back";
}

void browser_draw(const struct browser *browser)
{
	const struct document *page = browser->page;

	erase();
	for (size_t i = browser->top; i < min_u64(page->count, browser->top + visible_rows()); i++)
		screen_put((int)(i - browser->top),
			   attributes_of(&page->items[i]) | (i == browser->cursor ? A_REVERSE : 0),
			   "%c%s", i == browser->cursor ? '>' : ' ', page->items[i].text);
	if (browser->is_typing)
		screen_put(LINES - 1, A_NORMAL, "/%s", browser->pattern);
	else
		screen_put(LINES - 1, A_REVERSE, " %s", browser->notice ?: list_keys(page));
}

static void jump(struct browser *browser, size_t line)
{
	browser->cursor = line;
	if (line < browser->top || line >= browser->top + visible_rows())
		browser->top = line - min_u64(line, visible_rows() / 3);
}

static void search(struct browser *browser, bool is_backward)
{
	size_t count = browser->page->count;

	for (size_t step = 1; step <= count; step++) {
		size_t line = (browser->cursor + (is_backward ? count - step : step)) % count;

		if (strcasestr(browser->page->items[line].text, browser->pattern))
			return jump(browser, line);
	}
	browser->notice = "Not found.";
}

static void find_heading(struct browser *browser)
{
	for (size_t step = 1; step <= browser->page->count; step++) {
		size_t line = (browser->cursor + step) % browser->page->count;

		if (browser->page->items[line].kind == LINE_HEADING) {
			browser->cursor = browser->top = line;
			return;
		}
	}
}

/* Goes to the hottest instruction, or to the one that ranks after the cursor's. */
static void find_hot(struct browser *browser, bool is_next)
{
	const struct document_line *from = &browser->page->items[browser->cursor], *best = NULL;

	is_next &= from->kind == LINE_CODE && from->heat > 0;
	vec_for_each(line, browser->page) {
		bool ranks_after =
			line->heat < from->heat || (line->heat == from->heat && line > from);

		if (line->kind == LINE_CODE && line->heat > (best ? best->heat : 0) &&
		    (!is_next || ranks_after))
			best = line;
	}
	if (best)
		jump(browser, (size_t)(best - browser->page->items));
	else
		browser->notice = "No more instructions have samples.";
}

static void follow(struct browser *browser)
{
	ssize_t target = page_follow(browser->page, &browser->page->items[browser->cursor]);

	if (target < 0) {
		browser->notice = "This line leads nowhere.";
		return;
	}
	vec_push(&browser->trail, browser->cursor);
	jump(browser, (size_t)target);
}

static void type(struct browser *browser, int key)
{
	size_t length = strlen(browser->pattern);

	if (key == '\n' || key == KEY_ENTER || key == KEY_ESCAPE) {
		browser->is_typing = false;
		if (key != KEY_ESCAPE)
			search(browser, false);
	} else if (key == KEY_BACKSPACE || key == KEY_RUBOUT || key == '\b') {
		browser->pattern[length - (length > 0)] = '\0';
	} else if (key >= ' ' && key < KEY_MIN && length + 1 < sizeof(browser->pattern)) {
		browser->pattern[length] = (char)key;
		browser->pattern[length + 1] = '\0';
	}
}

static void obey(struct browser *browser, int key)
{
	browser->notice = NULL;
	if (key == '/') {
		browser->is_typing = true;
		browser->pattern[0] = '\0';
	} else if (key == 'n' || key == 'N') {
		search(browser, key == 'N');
	} else if (!has_kind(browser->page, LINE_CODE)) {
		if (key == '\t')
			find_heading(browser);
	} else if (key == 'h' || key == 'H' || key == '\t') {
		find_hot(browser, key == '\t');
	} else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT) {
		follow(browser);
	} else if ((key == KEY_LEFT || key == KEY_BACKSPACE) && browser->trail.count) {
		jump(browser, browser->trail.items[--browser->trail.count]);
	}
	screen_move(key, browser->page->count, visible_rows(), &browser->cursor, &browser->top);
}

bool browser_press(struct browser *browser, int key)
{
	if (key == SCREEN_GONE || (!browser->is_typing && (key == 'q' || key == KEY_ESCAPE)))
		return false;
	if (browser->is_typing)
		type(browser, key);
	else if (key != ERR)
		obey(browser, key);
	return true;
}

void browser_free(struct browser *browser)
{
	vec_free(&browser->trail);
}

void screen_browse(const struct document *page)
{
	struct browser browser = {.page = page};

	for (bool stays = page->count; stays;
	     stays = browser_press(&browser, screen_read_key(WAIT_MS)))
		browser_draw(&browser);
	browser_free(&browser);
}
