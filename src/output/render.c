#include "output/render.h"

#include <errno.h>
#include <string.h>

#include "base/secrets.h"
#include "output/flame.h"
#include "output/formats.h"

int format_parse(const char *name, enum format *format, struct error *err)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text",	  [FORMAT_JSON] = "json",     [FORMAT_JSONL] = "jsonl",
		[FORMAT_CSV] = "csv",	  [FORMAT_FOLDED] = "folded", [FORMAT_SVG] = "svg",
		[FORMAT_PPROF] = "pprof",
	};

	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		if (strcmp(name, names[i]) == 0) {
			*format = (enum format)i;
			return 0;
		}
	}
	return error_usage(
		err, "no format '%s': choose text, json, jsonl, csv, folded, svg or pprof", name);
}

static int fail_to_hold(struct error *err)
{
	error_system(err, errno, "cannot keep the intervals in a temporary file");
	return error_hint(err, "set TMPDIR to a folder with room, or use --format jsonl");
}

int render_hold_interval(struct renderer *renderer, const struct result *interval,
			 struct error *err)
{
	json_hold_interval(renderer->held_intervals, interval);
	return ferror(renderer->held_intervals) ? fail_to_hold(err) : 0;
}

static int write_json(struct renderer *renderer, const struct result *result, struct error *err)
{
	FILE *held = renderer->held_intervals;

	if (held && ftello(held) != 0)
		return json_write_with_held(renderer->out, result, held) ? 0 : fail_to_hold(err);
	json_write_result(renderer->out, result, false);
	return 0;
}

int render_result(struct renderer *renderer, const struct result *result, struct error *err)
{
	/* These are made for sharing. */
	if (renderer->format == FORMAT_FOLDED || renderer->format == FORMAT_PPROF ||
	    renderer->format == FORMAT_SVG)
		secrets_mask_result(result);
	switch (renderer->format) {
	case FORMAT_TEXT:
		text_write_result(renderer, result);
		break;
	case FORMAT_JSON:
		return write_json(renderer, result, err);
	case FORMAT_JSONL:
		/* After rows, a line of another shape would trip whoever reads them. */
		if (!renderer->has_streamed)
			json_write_result(renderer->out, result, true);
		break;
	case FORMAT_CSV:
		return renderer->has_streamed ? 0 : csv_write_result(renderer, result, err);
	case FORMAT_FOLDED:
		return folded_write_result(renderer->out, result, err);
	case FORMAT_PPROF:
		return pprof_write_result(renderer->out, result, err);
	case FORMAT_SVG:
		return flame_write_result(renderer->out, result, err);
	}
	return 0;
}

bool render_can_stream(const struct renderer *renderer, const struct table *table)
{
	if (renderer->is_interval)
		return false;
	if (renderer->format == FORMAT_CSV)
		return !renderer->table_key || strcmp(renderer->table_key, table->shape->key) == 0;
	return renderer->format == FORMAT_TEXT || renderer->format == FORMAT_JSONL;
}

void render_stream(struct renderer *renderer, struct table *table)
{
	if (renderer->format == FORMAT_TEXT)
		text_write_rows(renderer, table);
	else if (renderer->format == FORMAT_CSV)
		csv_write_rows(renderer, table, 0);
	else
		json_write_rows(renderer->out, table);
	renderer->has_streamed = true;
	table_clear(table);
}
