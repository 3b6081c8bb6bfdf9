#include "prog/inventory/screen_top.h"

#include <curses.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "output/browser.h"
#include "output/screen.h"

enum { HEADER_ROWS = 2, WAIT_MS = 100, SHORT_HISTORY = 8, WIDE_COLUMNS = 132 };
/* The keys that sort, in the order of enum activity_order. */
static const char sort_keys[] = "crain";

struct view {
	const struct top_screen *top;
	size_t cursor, first;
	uint32_t selected_id; /* the cursor stays on it as rows change places; 0 until it moves */
};

/* The newest interval is on the right, and the program's own busiest one is a full bar. */
static char *draw_history(const struct activity_row *row, size_t width)
{
	static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	static const char *const plain[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
	const char *const *marks = MB_CUR_MAX > 1 ? bars : plain;
	struct bytes text = {0};
	double most = 0;

	for (size_t i = 0; i < min_u64(width, row->history_count); i++)
		most = fmax(most, row->history[i]);
	for (size_t i = width; i--;)
		bytes_printf(
			&text, "%s",
			i >= row->history_count
				? " "
				: marks[most > 0 ? (size_t)lround(7 * row->history[i] / most) : 0]);
	return (char *)text.items;
}

static size_t history_width(void)
{
	return COLS < WIDE_COLUMNS ? SHORT_HISTORY : min_u64(COLS / 8, ACTIVITY_HISTORY);
}

static void draw_row(const struct activity_row *row, int y, bool is_selected)
{
	const struct loaded_program *program = row->program;
	char *history = draw_history(row, history_width());
	char *attachment = activity_attachment(program), *owner = activity_owner(program);

	screen_put(y, is_selected ? A_REVERSE : A_NORMAL,
		   "%c%5u %-18.18s %10s %8s %6.2f%% %s %-22.22s %-14.14s %s",
		   is_selected ? '>' : ' ', program->id, program->name,
		   activity_is_counted(row) ? format_count((uint64_t)row->runs_per_s).text : "-",
		   row->runs ? format_duration(row->average_ns).text : "-", 100 * row->cpu_share,
		   history, attachment, program_type_name(program->type), owner);
	free(history);
	free(attachment);
	free(owner);
}

static size_t visible_rows(void)
{
	return LINES > HEADER_ROWS + 1 ? (size_t)LINES - HEADER_ROWS - 1 : 1;
}

static void draw(const struct view *view)
{
	const struct activity *activity = view->top->activity;
	double cpu_share = 0;

	vec_for_each(row, &activity->rows)
		cpu_share += row->cpu_share;
	erase();
	screen_put(
		0, A_NORMAL, "%zu BPF programs use %.2f%% of a CPU. Every %s, sorted by %s%s.",
		activity->rows.count, 100 * cpu_share, format_duration(view->top->interval_ns).text,
		activity_order_names[activity->order], activity->is_reversed ? ", reversed" : "");
	screen_put(1, A_BOLD, " %5s %-18s %10s %8s %7s %-*s %-22s %-14s %s", "ID", "NAME", "RUNS/S",
		   "AVERAGE", "CPU", (int)history_width(), "HISTORY", "ATTACHED TO", "TYPE",
		   "OWNER");
	for (size_t i = view->first;
	     i < min_u64(activity->rows.count, view->first + visible_rows()); i++)
		draw_row(&activity->rows.items[i], (int)(HEADER_ROWS + i - view->first),
			 i == view->cursor);
	screen_put(LINES - 1, A_REVERSE,
		   " Enter profile  q quit  sort: c cpu  r runs  a average  i id  n name");
}

static void show_profile(const struct view *view, const struct loaded_program *program)
{
	struct document page = {0};
	struct error err;

	screen_put(LINES - 1, A_REVERSE, " Profiling %s...", program->name);
	refresh();
	if (view->top->profile(program->id, &page, &err) < 0) {
		document_add(&page, LINE_HEADING, "%s", err.message);
		document_add(&page, LINE_PLAIN, "%s", err.hint);
	}
	screen_browse(&page);
	document_free(&page);
}

static void obey(struct view *view, int key)
{
	struct activity *activity = view->top->activity;
	const char *sort_key = key > 0 && key < KEY_MIN ? strchr(sort_keys, key) : NULL;

	if (sort_key) {
		enum activity_order order = (enum activity_order)(sort_key - sort_keys);

		activity->is_reversed = order == activity->order && !activity->is_reversed;
		activity->order = order;
		activity_sort(activity);
	}
	for (size_t i = 0; i < activity->rows.count; i++)
		if (activity->rows.items[i].program->id == view->selected_id)
			view->cursor = i;
	size_t before = view->cursor;

	screen_move(key, activity->rows.count, visible_rows(), &view->cursor, &view->first);
	if (!activity->rows.count)
		return;
	const struct loaded_program *selected = activity->rows.items[view->cursor].program;

	if (view->cursor != before)
		view->selected_id = selected->id;
	if (key == '\n' || key == KEY_ENTER)
		show_profile(view, selected);
}

int screen_top(const struct top_screen *top, struct error *err)
{
	struct activity *activity = top->activity;
	struct view view = {.top = top};

	while (!top->duration_ns || clock_now_ns() - activity->opened_ns < top->duration_ns) {
		draw(&view);
		int key = screen_read_key(WAIT_MS);

		if (key == 'q' || key == SCREEN_GONE)
			break;
		obey(&view, key);
		if (clock_now_ns() - activity->read_ns < top->interval_ns)
			continue;
		if (activity_update(activity, err) < 0)
			return -1;
		obey(&view, ERR);
	}
	return 0;
}
