/* Lists the probes that match a pattern, or shows a kernel type. */
#include <bpf/btf.h>

#include "base/text.h"
#include "base/units.h"
#include "script/probes/probe.h"

struct listing {
	FILE *out;
	const char *pattern;
	bool is_verbose;
	size_t count;
	struct dict functions; /* the kernel's: the id of each in BTF, by name */
};

static void print_line(FILE *out, const char *indent, const char *text)
{
	fputs(indent, out);
	text_print(out, text);
	putc('\n', out);
}

static const char *declare(struct script *script, const struct type *type, const char *name)
{
	const char *text = type ? type_name(script, type) : "(not readable)";
	int length = (int)strcspn(text, "[");

	return script_printf(script, "%.*s %s%s", length, text, name, text + length);
}

static void print_fields(struct script *script, FILE *out, const struct type *record)
{
	vec_for_each(field, &type_complete(script, record, (struct position){0})->fields) {
		if (!*field->name && field->type->kind == TYPE_RECORD)
			print_fields(script, out, field->type);
		else
			fprintf(out, "\t%s%s;\n", declare(script, field->type, field->name),
				field->bit_count ? script_printf(script, ":%d", field->bit_count)
						 : "");
	}
}

static void print_enum(struct script *script, FILE *out, const char *name)
{
	const struct type *type = type_named(script, name);
	struct named_constant constant;

	if (!type->btf)
		fail(script, (struct position){0}, "the kernel has no %s", name);
	fprintf(out, "%s {\n", name);
	for (size_t i = 0; type_enumerator_at(type, i, &constant); i++)
		fprintf(out, "\t%s = %ld,\n", constant.name, constant.value);
	fputs("};\n", out);
}

/* A kprobe has only arg0 and so on, but BTF can tell what they are. */
static void list_kprobe_arguments(struct script *script, struct listing *listing,
				  const struct point *point, struct probe_arguments *out)
{
	const struct btf *btf = kernel_btf(script, (struct position){0});

	for (uint32_t id = listing->functions.entries.count ? UINT32_MAX : 1;
	     id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (btf_is_func(type))
			*(uint32_t *)dict_ensure(&listing->functions, name, strlen(name),
						 sizeof(id))
				 ->value = id;
	}
	const struct dict_entry *entry =
		dict_find(&listing->functions, point->function, strlen(point->function));

	if (entry)
		arguments_from_btf(script, btf, *(uint32_t *)entry->value, 0, out);
	vec_for_each(argument, out)
		argument->declaration =
			script_printf(script, "arg%d: %s", argument->offset / 8,
				      declare(script, argument->type, argument->name));
}

static const char *describe_argument(struct script *script, const struct argument *argument)
{
	if (argument->declaration)
		return argument->declaration;
	if (argument->source_type && argument->type)
		return script_printf(script, "%s %s", argument->source_type, argument->name);
	return declare(script, argument->type, argument->name);
}

static void print_arguments(struct script *script, struct listing *listing, struct point *point)
{
	struct probe_arguments arguments = {0};

	if (point->provider->list_fields)
		point->provider->list_fields(script, point, &arguments);
	else if (point->provider == &usdt_provider)
		point->provider->list_values(script, point, &arguments);
	else if (point->provider == &kprobe_provider)
		list_kprobe_arguments(script, listing, point, &arguments);
	vec_for_each(argument, &arguments)
		print_line(listing->out, "    ", describe_argument(script, argument));
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(struct point *const *)left)->name, (*(struct point *const *)right)->name);
}

static void print_found(struct script *script, struct listing *listing, struct probe_search *search,
			const char *pattern)
{
	const char *previous = "";

	if (search->found.count)
		qsort(search->found.items, search->found.count, sizeof(void *), compare_names);
	vec_for_each(point, &search->found) {
		if (is_same((*point)->name, previous) || !wildcard_matches(pattern, (*point)->name))
			continue;
		previous = (*point)->name;
		listing->count++;
		print_line(listing->out, "", previous);
		if (listing->is_verbose)
			print_arguments(script, listing, *point);
	}
}

/* By what comes before the first wildcard. Some lists take long to read. */
static bool may_match(const struct provider *provider, const char *pattern)
{
	return strncmp(provider->names, pattern,
		       min_u64(strcspn(pattern, "*?["), strcspn(provider->names, " "))) == 0;
}

/* A pattern that names no kind of probe is matched against the whole of each name. */
static void list_any_kind(struct script *script, struct listing *listing, const char *pattern)
{
	if (!has_wildcard(pattern))
		pattern = script_printf(script, "*%s*", pattern);
	for (const struct provider *const *next = providers_all(); *next; next++) {
		struct probe_search search = {.provider = *next,
					      .parts = {"*", "*"},
					      .part_count = (*next)->least_parts,
					      .is_listing = true};

		if (!(*next)->least_parts || (*next)->is_return || !may_match(*next, pattern) ||
		    (*next == &kprobe_provider && !attach_has_kprobe()))
			continue;
		if (!search_try(script, &search))
			script_warn(script, "%s", script->error.message);
		print_found(script, listing, &search, pattern);
	}
}

static void list_one_kind(struct script *script, struct listing *listing, const char *pattern,
			  const struct provider *provider)
{
	size_t parts = 0;

	for (const char *next = pattern; *next; next++)
		parts += *next == ':';
	/* A path alone means everything in that file. */
	bool has_path = *provider->names == 'u' && parts == 1 && strchr(pattern, '/');

	for (; parts < provider->least_parts + has_path; parts++)
		pattern = script_printf(script, "%s:*", pattern);
	struct probe_search search = search_parse(script, (struct probe){.text = pattern});

	search.is_listing = true;
	provider->find(script, &search);
	if (!search.found.count && *search.why_none.message)
		fail_with(script, search.at, &search.why_none);
	print_found(script, listing, &search, "*");
}

static void list_in_file(struct script *script, struct listing *listing, const char *rest)
{
	list_one_kind(script, listing, script_printf(script, "uprobe%s", rest), &uprobe_provider);
	list_one_kind(script, listing, script_printf(script, "usdt%s", rest), &usdt_provider);
}

static void list_type(struct script *script, struct listing *listing, const char *name)
{
	listing->count++;
	if (starts_with(name, "enum ")) {
		print_enum(script, listing->out, name);
		return;
	}
	const struct type *record =
		type_complete(script, type_record(script, name), (struct position){0});

	fprintf(listing->out, "%s {\n", name);
	print_fields(script, listing->out, record);
	fputs("};\n", listing->out);
}

static void list(struct script *script, void *argument)
{
	struct listing *listing = argument;
	const char *pattern = listing->pattern;
	char *rest = script_printf(script, "%s", pattern);

	const struct provider *provider = NULL;

	for (char *one; (one = strsep(&rest, ","));) {
		provider =
			provider_find(script_printf(script, "%.*s", (int)strcspn(one, ":"), one));
		if (word_index("struct union enum",
			       script_printf(script, "%.*s", (int)strcspn(one, " "), one)) >= 0 &&
		    strchr(one, ' '))
			list_type(script, listing, one);
		else if (provider)
			list_one_kind(script, listing, one, provider);
		else if (starts_with(one, "*:") && strchr(one, '/'))
			list_in_file(script, listing, one + 1);
		else
			list_any_kind(script, listing, one);
	}
	if (listing->count)
		return;
	error_set(&script->error, "no probe matches %s", pattern);
	if (provider && !strchr(pattern, ',') && !has_wildcard(pattern))
		explain_missing(script, (struct probe){.text = pattern}, &script->error);
	fail_with(script, (struct position){0}, &script->error);
}

static void list_own(struct script *script, void *listing)
{
	struct probe_search search = {0};

	vec_for_each(program, &script->programs) {
		vec_for_each(point, &(*program)->points) {
			const char *name = (*point)->name;

			/* As in any listing, a timer or a counter is shown without its period. */
			if ((*point)->sampler.sample_period && !(*point)->sampler.bp_type)
				(*point)->name = script_printf(
					script, "%.*s", (int)(strrchr(name, ':') + 1 - name), name);
			if ((*point)->provider->least_parts)
				list_push(script, &search.found, *point);
		}
	}
	print_found(script, listing, &search, "*");
}

static int try_listing(struct script *script, void (*step)(struct script *, void *),
		       struct listing listing, struct error *err)
{
	bool is_listed = script_try(script, step, &listing);

	dict_free(&listing.functions, NULL);
	*err = script->error;
	return is_listed ? 0 : -1;
}

int script_list_own(FILE *out, struct script *script, bool is_verbose, struct error *err)
{
	return try_listing(script, list_own,
			   (struct listing){.out = out, .pattern = "*", .is_verbose = is_verbose},
			   err);
}

int script_list(FILE *out, const char *pattern, bool is_verbose,
		const struct script_options *options, struct error *err)
{
	struct script *script = script_create(options);
	int status = try_listing(
		script, list,
		(struct listing){.out = out, .pattern = pattern, .is_verbose = is_verbose}, err);

	script_free(script);
	return status;
}
