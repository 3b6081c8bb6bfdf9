/* The settings of a "config" block and of the BPFTRACE_ environment variables. */
#include <ctype.h>

#include "base/units.h"
#include "script/unit.h"

#define FIELD(name) offsetof(struct config, name)
/* With its mark and a NUL, a stored string then takes 256 bytes. */
#define STRING_LENGTH .offset = FIELD(stored_string_length), .initial = 253, .most = 15000

enum { MAX_MARK_LENGTH = 32 };

static const struct setting {
	const char *name;
	size_t offset;
	uint64_t initial;
	uint64_t most;
	const char *choices; /* in the order of their values, or NULL for a number */
} settings[] = {
	{.name = "max_strlen", STRING_LENGTH},
	{.name = "strlen", STRING_LENGTH},
	{.name = "max_map_keys",
	 .offset = FIELD(max_map_keys),
	 .initial = 4096,
	 .most = MAX_MAP_KEYS},
	{.name = "map_keys_max",
	 .offset = FIELD(max_map_keys),
	 .initial = 4096,
	 .most = MAX_MAP_KEYS},
	{.name = "max_probes", .offset = FIELD(max_probes), .initial = 4096, .most = 1 << 20},
	{.name = "max_cat_bytes",
	 .offset = FIELD(max_cat_bytes),
	 .initial = 10240,
	 .most = 1 << 30},
	{.name = "cat_bytes_max",
	 .offset = FIELD(max_cat_bytes),
	 .initial = 10240,
	 .most = 1 << 30},
	{.name = "perf_rb_pages", .offset = FIELD(ring_pages), .initial = 256, .most = 1 << 18},
	{.name = "missing_probes",
	 .offset = FIELD(missing_probes),
	 .initial = MISSING_ERROR_IF_ALONE,
	 .most = 2,
	 .choices = "warn error ignore"},
	{.name = "stack_mode",
	 .offset = FIELD(stack_mode),
	 .initial = STACK_BPFTRACE,
	 .most = STACK_BUILD_ID,
	 .choices = STACK_MODES},
	{.name = "show_debug_info",
	 .offset = FIELD(shows_debug_info),
	 .initial = true,
	 .most = 1,
	 .choices = "false true"},
	{.name = "print_maps_on_exit",
	 .offset = FIELD(prints_maps_on_exit),
	 .initial = true,
	 .most = 1,
	 .choices = "false true"},
	{.name = "frame_pointers",
	 .offset = FIELD(follows_frame_pointers),
	 .initial = false,
	 .most = 1,
	 .choices = "false true"},
	{.name = "kernel_uretprobes",
	 .offset = FIELD(uses_kernel_uretprobes),
	 .initial = false,
	 .most = 1,
	 .choices = "false true"},
};

/* These tune parts of bpftrace that have no counterpart here. */
static const char without_effect[] = "cache_user_symbols lazy_symbolication log_size max_bpf_progs "
				     "max_type_res_iterations on_stack_limit probe_inline "
				     "symbol_source cpp_demangle";

static uint64_t *field_of(struct script *script, const struct setting *setting)
{
	return (uint64_t *)((char *)&script->config + setting->offset);
}

static void store(struct script *script, struct position at, const struct setting *setting,
		  const char *text)
{
	uint64_t value = setting->choices ? word_index(setting->choices, text) : -1;

	if (value > setting->most && !parse_count(text, &value))
		value = UINT64_MAX;
	if (setting->choices && value > setting->most)
		fail(script, at, "%s must be one of: %s", setting->name, setting->choices);
	if (!setting->choices && (!value || value > setting->most))
		fail(script, at, "%s must be a number from 1 to %lu", setting->name, setting->most);
	*field_of(script, setting) = value;
	if (setting->offset == FIELD(stored_string_length))
		script->config.printed_string_length = value;
}

static char *in_case(struct script *script, const char *text, int (*convert)(int))
{
	char *copy = script_printf(script, "%s", text);

	for (char *letter = copy; *letter; letter++)
		*letter = (char)convert((unsigned char)*letter);
	return copy;
}

static const char *from_environment(struct script *script, const struct setting *setting)
{
	return getenv(
		script_printf(script, "BPFTRACE_%s", in_case(script, setting->name, toupper)));
}

static void set_cut_mark(struct script *script, struct position at, const char *mark)
{
	mark = getenv("BPFTRACE_STR_TRUNC_TRAILER") ?: mark;
	if (strlen(mark) > MAX_MARK_LENGTH)
		fail(script, at, "str_trunc_trailer may have at most %d characters",
		     MAX_MARK_LENGTH);
	script->config.cut_mark = mark;
}

/* The kernel treats all of these as it does the first, and refuses tracing to any other. */
static void check_license(struct script *script, struct position at, const char *license)
{
	static const char *const licenses[] = {
		"GPL",		"GPL v2",	"GPL and additional rights",
		"Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL"};

	for (size_t i = 0; i < ARRAY_COUNT(licenses); i++)
		if (is_same(license, licenses[i]))
			return;
	fail(script, at,
	     "the kernel lets only code under the GPL trace, so the license cannot be '%s'",
	     license);
}

void config_start(struct script *script)
{
	script->config.printed_string_length = 1024;
	set_cut_mark(script, (struct position){0}, "..");
	for (size_t i = 0; i < ARRAY_COUNT(settings); i++)
		*field_of(script, &settings[i]) = settings[i].initial;
	for (size_t i = 0; i < ARRAY_COUNT(settings); i++) {
		const char *text = from_environment(script, &settings[i]);

		if (text)
			store(script, (struct position){0}, &settings[i], text);
	}
}

void config_set(struct script *script, struct position at, const char *name, const char *value)
{
	name = in_case(script, name, tolower);
	name += starts_with(name, "bpftrace_") ? strlen("bpftrace_") : 0;
	struct near_miss miss = {.wanted = name};

	for (size_t i = 0; i < ARRAY_COUNT(settings); i++) {
		if (is_same(name, settings[i].name)) {
			if (!from_environment(script, &settings[i]))
				store(script, at, &settings[i], value);
			return;
		}
		near_miss_offer(&miss, settings[i].name);
	}
	if (is_same(name, "str_trunc_trailer"))
		set_cut_mark(script, at, value);
	else if (is_same(name, "license"))
		check_license(script, at, value);
	else if (word_index(without_effect, name) < 0 && !starts_with(name, "unstable_"))
		fail_near(script, at, "unknown or unsupported setting", &miss);
}

/* Past the last choice is a default that has no name. */
static const char *choice_at(struct script *script, const char *choices, uint64_t index)
{
	for (; index && *choices; index--) {
		choices += strcspn(choices, " ");
		choices += *choices == ' ';
	}
	return *choices ? script_printf(script, "%.*s", (int)strcspn(choices, " "), choices)
			: "default";
}

const struct named_value *config_list(struct script *script, size_t *count)
{
	struct named_value *values =
		script_alloc(script, (ARRAY_COUNT(settings) + 1) * sizeof(*values));

	*count = 0;
	for (size_t i = 0; i < ARRAY_COUNT(settings); i++) {
		const struct setting *setting = &settings[i];
		uint64_t number = *field_of(script, setting);
		bool is_older_name = i && setting->offset == setting[-1].offset;

		if (!is_older_name)
			values[(*count)++] = (struct named_value){
				.name = setting->name,
				.text = setting->choices
						? choice_at(script, setting->choices, number)
						: NULL,
				.number = number,
				.is_bool =
					setting->choices && starts_with(setting->choices, "false")};
	}
	values[(*count)++] =
		(struct named_value){.name = "str_trunc_trailer", .text = script->config.cut_mark};
	return values;
}
