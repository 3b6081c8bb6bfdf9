#include "output/flame.h"

#include <inttypes.h>
#include <string.h>

#include "base/affix.h"
#include "base/text.h"
#include "base/units.h"
#include "output/calltree.h"
#include "output/fold.h"
#include "output/markup.h"
#include "output/text_layout.h"

/* In pixels. flame.js has the same figures. */
enum { WIDTH = 1200, MARGIN = 10, ROW = 17, HEADER = 50, FOOTER = 30, GLYPH = 7 };
/* A frame with less than this part of the whole is left out, which bounds the file's size. */
enum { SMALLEST_PART = 20000 };

/* clang-format off */
static const char script[] =
#include "flame.js.inc"
;
/* clang-format on */

struct flame {
	FILE *out;
	uint64_t total;
	enum cell_type weight_type;
	unsigned height;
};

static bool is_drawn(const struct flame *flame, const struct call_node *node)
{
	return node->total >= flame->total / SMALLEST_PART;
}

static unsigned count_rows(const struct flame *flame, const struct call_node *node)
{
	unsigned rows = 0;

	vec_for_each(child, &node->children)
		if (is_drawn(flame, *child))
			rows = max_u64(rows, count_rows(flame, *child));
	return rows + 1;
}

/* A name has the same colour in every graph. BPF code is green, and the rest warm. */
static void write_color(FILE *out, const char *name)
{
	uint64_t hash = hash_bytes(name, strlen(name));
	unsigned low = hash & 0xff, high = hash >> 8 & 0xff;

	if (strstr(name, "[bpf]") || starts_with(name, "bpf_prog_"))
		fprintf(out, "#%02x%02x%02x", 100 + low / 5, 195 + high / 6, 120);
	else
		fprintf(out, "#%02x%02x%02x", 230 + low / 10, 125 + high / 3, 70);
}

static void write_label(FILE *out, const char *name, double width)
{
	size_t room = width > 4 * GLYPH ? (size_t)(width - 6) / GLYPH : 0;
	char *label = text_escape(name);
	bool is_cut = text_width(label) > room;
	size_t length = strlen(label);

	if (is_cut) {
		length = room ? min_u64(room - 2, length) : 0;
		while (length && (label[length] & 0xc0) == 0x80)
			length--;
	}
	label[length] = '\0';
	markup_print(out, label);
	fputs(is_cut && room ? ".." : "", out);
	free(label);
}

static void write_frame(const struct flame *flame, const struct call_node *node, uint64_t start,
			unsigned depth)
{
	FILE *out = flame->out;
	double left = ratio(start, flame->total), part = ratio(node->total, flame->total);
	double x = MARGIN + left * (WIDTH - 2 * MARGIN), width = part * (WIDTH - 2 * MARGIN);
	unsigned y = flame->height - FOOTER - (depth + 1) * ROW;
	char *weight =
		text_of_cell(&(struct cell){.integer = (int64_t)node->total}, flame->weight_type);

	fprintf(out, "<g class=\"frame\" data-left=\"%.9f\" data-part=\"%.9f\" data-name=\"", left,
		part);
	markup_print(out, node->name);
	fputs("\"><title>", out);
	markup_print(out, node->name);
	fprintf(out, " (%s, %.2f%%)</title>", weight, 100 * part);
	fprintf(out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"", x, y, width,
		ROW - 1);
	write_color(out, node->name);
	fprintf(out, "\"/><text x=\"%.2f\" y=\"%u\">", x + 3, y + ROW - 5);
	write_label(out, node->name, width);
	fputs("</text></g>\n", out);
	free(weight);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(struct call_node *const *)left)->name,
		      (*(struct call_node *const *)right)->name);
}

static void write_frames(const struct flame *flame, struct call_node *node, uint64_t start,
			 unsigned depth)
{
	write_frame(flame, node, start, depth);
	vec_sort(&node->children, compare_names);
	vec_for_each(child, &node->children) {
		if (is_drawn(flame, *child))
			write_frames(flame, *child, start, depth + 1);
		start += (*child)->total;
	}
}

static void write_opening(const struct flame *flame)
{
	fprintf(flame->out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\">\n"
		"<style>text{font:11.5px monospace;fill:#111}.frame,.button{cursor:pointer}"
		".frame:hover rect{stroke:#111;stroke-width:.5}.match rect{fill:#d9f}"
		".button{text-decoration:underline}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, flame->height, WIDTH, flame->height);
}

/* They lie over the frames, and the script keeps them in view. */
static void write_header_and_footer(const struct flame *flame, const struct result *result)
{
	FILE *out = flame->out;

	fprintf(out,
		"<g id=\"header\"><rect width=\"100%%\" height=\"%d\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"22\" text-anchor=\"middle\" style=\"font-size:16px\">hookline ",
		FOOTER, WIDTH / 2);
	markup_print(out, result->tool);
	if (result->window_ns)
		fprintf(out, ": %s", format_duration(result->window_ns).text);
	if (result->lost_events)
		fprintf(out, ", %s events lost", format_count(result->lost_events).text);
	fprintf(out,
		"</text>\n<text id=\"reset\" class=\"button\" x=\"%d\" y=\"22\">Reset</text>\n"
		"<text id=\"search\" class=\"button\" x=\"%d\" y=\"22\" text-anchor=\"end\">"
		"Search (/)</text></g>\n"
		"<g id=\"footer\"><rect y=\"%u\" width=\"100%%\" height=\"%d\" fill=\"#fff\"/>\n"
		"<text id=\"status\" x=\"%d\" y=\"%u\">%s</text></g>\n",
		MARGIN, WIDTH - MARGIN, flame->height - FOOTER, FOOTER, MARGIN, flame->height - 10,
		flame->total ? "Click a frame to zoom." : "No stacks were recorded.");
}

int flame_write_result(FILE *out, const struct result *result, struct error *err)
{
	const struct table *table = fold_find_table(result);
	struct call_tree tree = {.root.name = "all"};

	if (!table)
		return error_usage(err, "%s has no stacks to draw: choose text, json, jsonl or csv",
				   result->tool);
	call_tree_add_table(&tree, table);
	struct flame flame = {
		.out = out, .total = tree.root.total, .weight_type = fold_weight_type(table)};

	flame.height = HEADER + count_rows(&flame, &tree.root) * ROW + FOOTER;
	write_opening(&flame);
	if (flame.total)
		write_frames(&flame, &tree.root, 0, 0);
	write_header_and_footer(&flame, result);
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
	call_tree_free(&tree);
	return 0;
}
