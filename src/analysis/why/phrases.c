#include "analysis/why/phrases.h"

#include <stdio.h>
#include <string.h>

static uint64_t count_bearers(const struct toll *toll)
{
	uint64_t count = 0;

	map_for_each(entry, &toll->by_actor)
		count += toll_is_borne_by(toll, entry);
	return count;
}

struct phrase toll_who(const struct toll *toll)
{
	const struct actor *first = toll_main_actor(toll);
	struct phrase phrase = {"the target"};
	bool has_others = false;
	uint64_t count = count_bearers(toll);

	if (!first)
		return phrase;
	map_for_each(entry, &toll->by_actor) {
		const struct actor *actor = key_pointer(entry);

		has_others |= toll_is_borne_by(toll, entry) &&
			      strcmp(actor->row.process_comm, first->row.process_comm) != 0;
	}
	if (count == 1)
		snprintf(phrase.text, sizeof(phrase.text), "thread %u (%s)", first->row.tid,
			 first->row.comm);
	else
		snprintf(phrase.text, sizeof(phrase.text), "%s threads of %s%s",
			 format_count(count).text, first->row.process_comm,
			 has_others ? " and other programs" : "");
	return phrase;
}

struct phrase stack_where(const struct stack *stack)
{
	const char *caller = stack_caller(stack);
	struct phrase phrase = {""};

	/* Python's own functions do not say which of the program's was running. */
	if (caller && strncmp(caller + (*caller == '_'), "Py", 2) != 0)
		snprintf(phrase.text, sizeof(phrase.text), " in %s", caller);
	return phrase;
}

struct phrase toll_where(const struct toll *toll)
{
	return stack_where(stacks_heaviest(&toll->by_stack));
}

struct phrase count_of(uint64_t count, const char *noun)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%s %s%s", format_count(count).text, noun,
		 count == 1 ? "" : "s");
	return phrase;
}

struct phrase times_of(uint64_t count)
{
	return count == 1 ? (struct phrase){"once"} : count_of(count, "time");
}

struct phrase toll_share(const struct toll *toll)
{
	double share = ratio(toll->all.total_ns, max_u64(toll_active_ns(toll), toll->all.total_ns));
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%.*f%% of %s active time", share < 0.01,
		 100 * share, count_bearers(toll) == 1 ? "its" : "their");
	return phrase;
}
