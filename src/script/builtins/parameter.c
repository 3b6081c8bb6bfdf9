/* What the command line gives a script: $#, and named parameters through getopt(). */
#include "script/check/check.h"

static const struct type *check_parameter_count(struct checker *checker, struct node *call)
{
	return annotate_number(call, &type_literal, checker->script->options.parameter_count);
}

/* The last "NAME" or "NAME=VALUE" with that name, or NULL. */
static const char *find_given(const struct script *script, const char *name)
{
	const char *found = NULL;

	vec_for_each(given, &script->options.named_parameters)
		if (starts_with(*given, name) && strcspn(*given, "=") == strlen(name))
			found = *given;
	return found;
}

static const struct type *take_truth(struct script *script, struct node *call, const char *name,
				     const char *text)
{
	bool is_true = !text || !strcasecmp(text, "true") || is_same(text, "1");

	if (!is_true && strcasecmp(text, "false") != 0 && !is_same(text, "0"))
		fail(script, call->at, "--%s takes true or false, not '%s'", name, text);
	return annotate_number(call, &type_bool, is_true);
}

/* The default's type says how the text is read. */
static const struct type *take_given(struct script *script, struct node *call,
				     const struct type *usual, const char *given)
{
	const char *name = call->items.items[0]->is.text;
	const char *text = strchr(given, '=') ? strchr(given, '=') + 1 : NULL;

	if (usual->is_bool)
		return take_truth(script, call, name, text);
	if (!text)
		fail(script, call->at, "--%s needs a value, as in --%s=VALUE", name, name);
	if (usual->kind == TYPE_STRING)
		return annotate_text(script, call, text);
	const struct type *type = annotate_parameter(script, call, text);

	if (!call->is.is_constant)
		fail(script, call->at, "--%s needs a number, not '%s'", name, text);
	return type;
}

static const struct type *check_getopt(struct checker *checker, struct node *call)
{
	struct script *script = checker->script;
	struct node **items = call->items.items;
	const char *name = check_text(checker, items[0]);
	const char *given = find_given(script, name);
	const char **description =
		dict_ensure(&script->asked_parameters, name, strlen(name), sizeof(void *))->value;
	const struct type *type =
		call->items.count > 1 ? check_value(checker, items[1]) : &type_bool;

	if (call->items.count > 2)
		*description = check_text(checker, items[2]);
	if (given)
		return take_given(script, call, type, given);
	if (type->kind == TYPE_STRING)
		return annotate_text(script, call, check_text(checker, items[1]));
	return annotate_number(call, type,
			       call->items.count > 1 ? check_constant(checker, items[1]) : false);
}

static _Noreturn void fail_with_choices(struct script *script, const char *given)
{
	const char *choices = "";
	struct error err;

	vec_for_each(entry, &script->asked_parameters.entries) {
		const char *description = *(const char **)(*entry)->value;

		choices = script_printf(script, "%s\n--%s%s%s", choices, (*entry)->key,
					description ? ": " : "", description ? description : "");
	}
	if (is_same(given, "help"))
		error_set(&err, *choices ? "the script takes these options"
					 : "the script takes no options");
	else
		error_set(&err, "the script has no getopt() for --%s", given);
	error_hint(&err, "%s", choices + !!*choices);
	fail_with(script, (struct position){0}, &err);
}

void check_named_parameters(struct script *script)
{
	vec_for_each(given, &script->options.named_parameters)
		if (!dict_find(&script->asked_parameters, *given, strcspn(*given, "=")))
			fail_with_choices(script, *given);
}

const struct builtin parameter_builtins[] = {
	{.name = "getopt", .least_arguments = 1, .most_arguments = 3, .check = check_getopt},
	{.name = "$#",
	 .least_arguments = IS_VALUE,
	 .most_arguments = 0,
	 .check = check_parameter_count},
	{0},
};
