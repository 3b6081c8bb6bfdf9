#include "view/top_screen.h"

#include <curses.h>
#include <string.h>

#include "base/units.h"
#include "output/screen.h"

enum { HEADER_LINES = 2, FEW_THREADS = 3, FINDING_LINES = 3, INDENT = 10 };

/* A row, or else the text. */
struct line {
	const struct top_row *row;
	const char *text;
	int length; /* of a finding's text that is on this line, or 0 for all */
	size_t hidden_rows;
	bool is_heading;
};

struct top_layout {
	VEC(struct line) lines;
	VEC(size_t) choices; /* the lines that have rows */
};

static size_t visible_lines(void)
{
	return LINES > HEADER_LINES + 1 ? (size_t)LINES - HEADER_LINES - 1 : 1;
}

static bool has_one_process(const struct top_row_list *list)
{
	return list->count && vec_last(list)->thread_rank == list->count - 1;
}

static bool is_hidden(const struct top_view *view, enum top_section section, size_t index)
{
	const struct top_row_list *list = &view->rows->sections[section];

	if (view->shows_all)
		return false;
	if (section == TOP_THREADS)
		return list->items[index].thread_rank > FEW_THREADS && !has_one_process(list);
	return index >= max_u64(visible_lines() / (section == TOP_FINDINGS ? 10 : 4), 1);
}

/* How much of the text fits on a line of a finding without cutting a word. */
static int fitting_length(const char *text)
{
	size_t room = COLS > 2 * INDENT ? COLS - INDENT - 1 : INDENT;
	size_t length = strlen(text);
	const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;

	return (int)(space && space > text ? (size_t)(space - text) : length);
}

/* A finding is a sentence, and takes several lines. */
static void lay_out_row(const struct top_row *row, struct top_layout *layout)
{
	const char *text = row->text;
	int length = fitting_length(text);

	vec_push(&layout->choices, layout->lines.count);
	vec_push(&layout->lines, (struct line){.row = row, .length = length});
	for (int line = 1; row->finding.count && text[length] && line < FINDING_LINES; line++) {
		text += length + 1;
		length = fitting_length(text);
		vec_push(&layout->lines, (struct line){.text = text, .length = length});
	}
}

static void lay_out_section(const struct top_view *view, enum top_section section,
			    struct top_layout *layout)
{
	static const char *const empty[TOP_SECTIONS] = {[TOP_FINDINGS] = "nothing found",
							[TOP_ENDPOINTS] = "no request ended",
							[TOP_THREADS] = "none"};
	const struct top_row_list *list = &view->rows->sections[section];
	size_t hidden_rows = 0;

	vec_push(&layout->lines, (struct line){.text = top_headings[section], .is_heading = true});
	for (size_t i = 0; i < list->count; i++)
		if (is_hidden(view, section, i))
			hidden_rows++;
		else
			lay_out_row(&list->items[i], layout);
	if (!list->count)
		vec_push(&layout->lines, (struct line){.text = empty[section]});
	vec_push(&layout->lines, (struct line){.text = "", .hidden_rows = hidden_rows});
}

static const struct top_row *choice_at(const struct top_layout *layout, size_t index)
{
	return index < layout->choices.count ? layout->lines.items[layout->choices.items[index]].row
					     : NULL;
}

static void move_cursor(struct top_view *view, const struct top_layout *layout, int key)
{
	for (size_t i = 0; view->selected_key && i < layout->choices.count; i++)
		if (strcmp(choice_at(layout, i)->key, view->selected_key) == 0)
			view->cursor = i;
	size_t before = view->cursor;

	screen_move(key, layout->choices.count, visible_lines(), &view->cursor, &(size_t){0});
	if (!layout->choices.count)
		return;
	if (key != ERR && view->cursor != before) {
		free(view->selected_key);
		view->selected_key = mem_string(choice_at(layout, view->cursor)->key);
	}
	size_t line = layout->choices.items[view->cursor];

	if (!view->cursor)
		view->first_line = 0;
	screen_move(ERR, layout->lines.count, visible_lines(), &line, &view->first_line);
}

static void draw_line(const struct top_view *view, const struct line *line, int y, bool is_selected)
{
	const struct top_row *row = line->row;
	unsigned attributes = is_selected ? A_REVERSE : A_NORMAL;
	char mark = is_selected ? '>' : ' ';

	if (line->is_heading)
		screen_put(y, A_BOLD, " %s", line->text);
	else if (line->hidden_rows)
		screen_put(y, A_DIM, "%*s%zu more: press a", INDENT, "", line->hidden_rows);
	else if (!row)
		screen_put(y, A_NORMAL, "%*s%.*s", INDENT, "", line->length ?: -1, line->text);
	else if (!row->finding.count)
		screen_put(y, attributes, "%c%s", mark, row->text);
	else if (row->seen_ns == view->rows->now_ns)
		screen_put(y, attributes, "%c%7s  %.*s", mark, "now", line->length, row->text);
	else
		screen_put(y, attributes, "%c%5.0f s  %.*s", mark,
			   ratio(view->rows->now_ns - row->seen_ns, NS_PER_S), line->length,
			   row->text);
}

static void draw(const struct top_view *view, const struct top_layout *layout)
{
	const struct top_rows *rows = view->rows;
	const struct top_row *selected = choice_at(layout, view->cursor);
	size_t end = min_u64(layout->lines.count, view->first_line + visible_lines());

	erase();
	screen_put(0, A_BOLD, "hookline top: %.0f s, %s events lost; watching %s",
		   ratio(rows->now_ns, NS_PER_S), format_count(rows->lost_events).text,
		   view->target);
	screen_put(1, A_NORMAL, "%s", rows->summary ? rows->summary : "Measuring...");
	for (size_t i = view->first_line; i < end; i++)
		draw_line(view, &layout->lines.items[i], (int)(HEADER_LINES + i - view->first_line),
			  selected && layout->lines.items[i].row == selected);
	screen_put(LINES - 1, A_REVERSE, " %s",
		   view->notice ?: "Enter stacks  s save the last 30 s  a all rows  q quit");
	refresh();
}

const struct top_row *top_view_show(struct top_view *view, int key)
{
	struct top_layout layout = {0};

	if (key != ERR) {
		free(view->notice);
		view->notice = NULL;
	}
	view->shows_all ^= key == 'a';
	for (int section = 0; view->rows->summary && section < TOP_SECTIONS; section++)
		lay_out_section(view, section, &layout);
	move_cursor(view, &layout, key);
	draw(view, &layout);
	const struct top_row *selected = choice_at(&layout, view->cursor);

	vec_free(&layout.lines);
	vec_free(&layout.choices);
	return selected;
}

void top_view_free(struct top_view *view)
{
	free(view->notice);
	free(view->selected_key);
}
