/* From the text of a probe to the points that it names. */
#include "script/probes/probe.h"

#include <ctype.h>
#include <fnmatch.h>

const struct provider *const *providers_all(void)
{
	static const struct provider *const providers[] = {
		&begin_provider,     &end_provider,	      &interval_provider,
		&profile_provider,   &hardware_provider,      &software_provider,
		&fentry_provider,    &fexit_provider,	      &kprobe_provider,
		&kretprobe_provider, &rawtracepoint_provider, &tracepoint_provider,
		&uprobe_provider,    &uretprobe_provider,     &usdt_provider,
		&iterator_provider,  &watchpoint_provider,    &self_provider,
		&test_provider,	     &bench_provider,	      NULL,
	};

	return providers;
}

const char *provider_name(struct script *script, const struct provider *provider)
{
	return script_printf(script, "%.*s", (int)strcspn(provider->names, " "), provider->names);
}

const struct provider *provider_find(const char *name)
{
	for (const struct provider *const *provider = providers_all(); *provider; provider++)
		if (word_index((*provider)->names, name) >= 0)
			return *provider;
	return NULL;
}

static _Noreturn void fail_provider(struct script *script, struct position at, const char *name)
{
	struct near_miss miss = {.wanted = name};

	if (word_index("asyncwatchpoint aw", name) >= 0)
		fail(script, at, "%s probes are not supported", name);
	for (const struct provider *const *provider = providers_all(); *provider; provider++)
		near_miss_offer(&miss, provider_name(script, *provider));
	fail_near(script, at, "unknown kind of probe", &miss);
}

/* Takes the text up to a colon, without quotes and with parameters filled in. */
static const char *take_part(struct script *script, const char **next)
{
	const struct script_options *options = &script->options;
	struct bytes part = {0};
	bool is_quoted = false;

	bytes_printf(&part, "%s", "");
	while (**next && (is_quoted || **next != ':')) {
		char letter = *(*next)++;

		if (letter == '\\' && is_quoted && **next) {
			bytes_printf(&part, "%c", *(*next)++);
		} else if (letter == '"') {
			is_quoted = !is_quoted;
		} else if (letter == '$' && isdigit((unsigned char)**next) && !is_quoted) {
			size_t index = strtoul(*next, (char **)next, 10) - 1;

			bytes_printf(&part, "%s",
				     index < options->parameter_count ? options->parameters[index]
								      : "");
		} else {
			bytes_printf(&part, "%c", letter);
		}
	}
	return script_keep(script, part.items);
}

struct probe_search search_parse(struct script *script, struct probe probe)
{
	const char *next = probe.text;
	const char *name = take_part(script, &next);

	/* One parameter may be a whole probe. */
	if (*probe.text == '$' && strchr(name, ':')) {
		next = script_printf(script, "%s%s", name, next);
		name = take_part(script, &next);
	}
	struct probe_search search = {.provider = provider_find(name), .at = probe.at};

	if (!search.provider)
		fail_provider(script, probe.at, name);
	while (*next && search.part_count < search.provider->most_parts) {
		next++;
		search.parts[search.part_count++] = take_part(script, &next);
	}
	if (*next || search.part_count < search.provider->least_parts)
		fail(script, probe.at, "this kind of probe is written like %s",
		     search.provider->form);
	return search;
}

struct point *search_add(struct script *script, struct probe_search *search, const char *format,
			 ...)
{
	struct point *point = script_alloc(script, sizeof(*point));
	va_list args;

	va_start(args, format);
	char *rest = mem_vprintf(format, args);
	va_end(args);
	point->provider = search->provider;
	point->name = script_printf(script, "%s%s%s", provider_name(script, search->provider),
				    *rest ? ":" : "", rest);
	point->layout = "";
	free(rest);
	list_push(script, &search->found, point);
	return point;
}

bool has_wildcard(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}

bool wildcard_matches(const char *pattern, const char *name)
{
	return fnmatch(pattern, name, 0) == 0;
}

const char *split_offset(struct script *script, const struct probe_search *search, uint64_t *offset)
{
	const char *name = search->parts[search->part_count - 1];
	const char *plus = strrchr(name, '+');
	char *end;

	if (!plus || !isdigit((unsigned char)plus[1]))
		return name;
	*offset = strtoull(plus + 1, &end, 0);
	if (*end || has_wildcard(name) || search->provider->is_return)
		fail(script, search->at,
		     "an offset is a number, after one function of an entry probe");
	return script_printf(script, "%.*s", (int)(plus - name), name);
}

static void find_listed(struct script *script, void *search)
{
	((struct probe_search *)search)->provider->find(script, search);
}

bool search_try(struct script *script, struct probe_search *search)
{
	return script_try(script, find_listed, search);
}

void explain_missing(struct script *script, struct probe probe, struct error *err)
{
	struct probe_search search = search_parse(script, probe);
	const char *wanted = provider_name(script, search.provider);

	for (size_t i = 0; i < search.part_count; i++) {
		wanted = script_printf(script, "%s:%s", wanted, search.parts[i]);
		if (i || search.provider != &usdt_provider)
			search.parts[i] = "*";
	}
	struct near_miss miss = {.wanted = wanted};
	const char *last = strrchr(wanted, ':');

	search.is_listing = true;
	search_try(script, &search);
	vec_for_each(point, &search.found)
		near_miss_offer(&miss, (*point)->name);
	/* Or the name is right, and what comes before it is not. */
	vec_for_each(point, &search.found)
		if (!miss.best && last && is_same(strrchr((*point)->name, ':'), last) &&
		    !is_same((*point)->name, wanted))
			miss.best = (*point)->name;
	error_set(err, "no probe matches %s", wanted);
	if (miss.best)
		error_hint(err, "did you mean '%s'?", miss.best);
}

pid_t point_process(const struct script *script, const struct point *point)
{
	if (point->provider->trigger != TRIGGER_KERNEL || point->is_foreign)
		return 0;
	bool is_in_user_memory = point->binary || (point->sampler.type == PERF_TYPE_BREAKPOINT &&
						   (int64_t)point->sampler.bp_addr > 0);

	return is_in_user_memory && script->options.child ? script->options.child
							  : script->options.pid;
}

void arguments_add_word(struct script *script, struct probe_arguments *out, const char *name,
			int offset)
{
	list_push(script, out,
		  (struct argument){.name = name, .type = TYPE_UINT64, .offset = offset});
}
