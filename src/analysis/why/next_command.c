#include "analysis/why/next_command.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "analysis/run.h"

static bool needs_no_quotes(const char *text, bool is_many_words)
{
	for (const char *at = text; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("_-+=.,/:@%", *at) &&
		    !(is_many_words && *at == ' '))
			return false;
	return *text;
}

/* Shells differ on a backslash between quotes, so it goes outside them, as a quote does. */
static void add_text(struct bytes *command, const char *option, const char *text)
{
	const char *quote = needs_no_quotes(text, false) ? "" : "'";

	bytes_printf(command, " %s %s", option, quote);
	for (; *text; text++)
		bytes_printf(command, strchr("'\\", *text) ? "'\\%c'" : "%c", *text);
	bytes_printf(command, "%s", quote);
}

/* In the largest unit that keeps it exact. 0 is left out. */
static void add_time(struct bytes *command, const char *option, uint64_t time_ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};
	uint64_t count = time_ns;
	size_t unit = 0;

	for (; count % 1000 == 0 && unit + 1 < ARRAY_COUNT(units); unit++)
		count /= 1000;
	if (count)
		bytes_printf(command, " %s %" PRIu64 "%s", option, count, units[unit]);
}

char *next_command(const struct query *query, const char *tool)
{
	const struct scope *scope = query->scope;
	const char *target = model_name(query->model, NAME_FACT, FACT_TARGET);
	struct bytes command = {0};

	bytes_printf(&command, "hookline %s", tool);
	add_time(&command, "--from", scope->from_ns);
	add_time(&command, "--to", scope->to_ns);
	vec_for_each(glob, &scope->filter.comms)
		add_text(&command, "--comm", *glob);
	vec_for_each(tid, &scope->filter.tids)
		bytes_printf(&command, " --tid %u", *tid);
	/* A target's words are stored joined, so they cannot be quoted one by one. */
	if (query->path)
		add_text(&command, "-i", query->path);
	else
		bytes_printf(&command, " %s",
			     target && needs_no_quotes(target, true) ? target : "TARGET");
	return (char *)command.items;
}
