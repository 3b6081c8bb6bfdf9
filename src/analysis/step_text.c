#include "analysis/step_text.h"

#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "model/task_sites.h"

enum { NAME_BYTES = 100, NAMED_STEPS = 3, LINE_BYTES = 64 };

#define LEAST_NAMED_SHARE 0.05

struct short_text service_text(const struct service *service)
{
	const char *port = strrchr(service->address, ':');
	struct short_text text;

	snprintf(text.text, sizeof(text.text), "%s%s",
		 *service->name ? service->name : service->address,
		 *service->name && port && *service->address != 'u' ? port : "");
	return text;
}

struct short_text name_text_within(const char *name, size_t most_bytes)
{
	size_t length = strlen(name);
	size_t kept = min_u64(length, most_bytes);
	struct short_text text;

	while (kept && kept < length && (name[kept] & 0xc0) == 0x80)
		kept--;
	snprintf(text.text, sizeof(text.text), "%.*s%s", (int)kept, name,
		 kept < length ? "..." : "");
	return text;
}

struct short_text name_text(const char *name)
{
	return name_text_within(name, NAME_BYTES);
}

const char *cause_text(enum cause cause)
{
	static const char *const texts[CAUSES] = {
		[CAUSE_COMPUTING] = "computing",
		[CAUSE_RUN_QUEUE] = "waiting for a CPU",
		[CAUSE_THROTTLED] = "held back by a CPU quota",
		[CAUSE_INTERRUPTS] = "interrupted",
		[CAUSE_MEMORY] = "in page faults and reclaim",
		[CAUSE_LOCK] = "waiting for a lock",
		[CAUSE_DISK] = "waiting for a disk",
		[CAUSE_SLEEP] = "asleep",
		[CAUSE_STOPPED] = "stopped",
		[CAUSE_PAUSE] = "paused by the runtime",
		[CAUSE_PEER] = "waiting for another thread or process",
		[CAUSE_CLIENT] = "waiting for the client",
		[CAUSE_QUEUED] = "queued",
		[CAUSE_POOL] = "waiting for a connection",
		[CAUSE_CALL] = "waiting for a reply",
		[CAUSE_TIMER] = "suspended until a timer",
		[CAUSE_SUSPENDED] = "suspended",
		[CAUSE_STREAMING] = "between chunks",
		[CAUSE_IDLE] = "idle",
	};

	return texts[cause];
}

struct short_text step_text(const struct step *step)
{
	const struct service *service = step->endpoint->service;
	/* The port is only needed between two instances of one program. */
	bool needs_port = !*service->name ||
			  (step->caller && !strcmp(service->name, step->caller->service->name));
	struct short_text where = service_text(
		needs_port ? service : &(struct service){.name = service->name, .address = ""});
	bool is_named = step->site && step->cause != CAUSE_TIMER;
	struct short_text text;
	char what[LINE_BYTES];

	snprintf(what, sizeof(what), "%s%s", is_named ? "waiting for " : "",
		 is_named ? task_wait_texts[step->site->wait] : cause_text(step->cause));
	if (!step->caller || step->cause == CAUSE_POOL)
		snprintf(text.text, sizeof(text.text), "%s", what);
	else if (step->cause == CAUSE_CALL)
		snprintf(text.text, sizeof(text.text), "calling %.100s", where.text);
	else
		snprintf(text.text, sizeof(text.text), "%s in %.90s", what, where.text);
	return text;
}

static int by_time(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)(*(const struct dict_entry *const *)right)->value,
		     *(const uint64_t *)(*(const struct dict_entry *const *)left)->value);
}

struct short_text steps_text(const struct steps *steps)
{
	struct dict totals = {0};
	struct bytes line = {0};
	struct short_text text = {""};
	uint64_t all_ns = 0;

	vec_for_each(step, steps) {
		text = step_text(step);
		*(uint64_t *)dict_ensure(&totals, text.text, strlen(text.text), sizeof(uint64_t))
			 ->value += step->total_ns;
		all_ns += step->total_ns;
	}
	vec_sort(&totals.entries, by_time);
	for (size_t i = 0; i < min_u64(totals.entries.count, NAMED_STEPS); i++) {
		const struct dict_entry *entry = totals.entries.items[i];
		double share = ratio(*(const uint64_t *)entry->value, all_ns);

		if (!i ||
		    (share >= LEAST_NAMED_SHARE && line.count + entry->key_bytes < LINE_BYTES))
			bytes_printf(&line, "%s%.0f%% %s", i ? ", " : "", 100 * share, entry->key);
		else
			break;
	}
	snprintf(text.text, sizeof(text.text), "%s", line.count ? (const char *)line.items : "");
	vec_free(&line);
	dict_free(&totals, NULL);
	return text;
}

static int by_step_time(const void *left, const void *right)
{
	return ORDER(((const struct step *)right)->total_ns, ((const struct step *)left)->total_ns);
}

void steps_sort(struct steps *steps)
{
	vec_sort(steps, by_step_time);
}
