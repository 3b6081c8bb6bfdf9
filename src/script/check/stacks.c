/*
 * Decides whether ustack is unwound. An unwound stack can have several ids, which only user space
 * knows to be the same. That serves a script that prints stacks or adds up by them, but not one
 * whose probes must themselves tell whether two are equal.
 */
#include "probe/loader.h"
#include "script/check/check.h"

bool type_has_user_stack(const struct type *type)
{
	if (type && type->kind == TYPE_TUPLE)
		vec_for_each(field, &type->fields)
			if (type_has_user_stack(field->type))
				return true;
	return type && type->kind == TYPE_USTACK;
}

static bool only_adds_up(const struct script_map *map)
{
	return !map->is_read && !map->is_deleted && !map->is_walked && !map->is_searched &&
	       !map->is_overwritten && map->aggregation != AGGREGATE_TSERIES;
}

static bool can_unwind(struct script *script)
{
	static const char fallback[] = "ustack follows frame pointers and has only native frames";

	if (script->inspects_user_stacks) {
		script_warn(script, "%s, since a probe compares stacks or takes their len()",
			    fallback);
		return false;
	}
	vec_for_each(map, &script->maps) {
		if (type_has_user_stack((*map)->key) && !only_adds_up(*map)) {
			script_warn(script, "%s, since probes do more than add to %s by stack",
				    fallback, (*map)->name);
			return false;
		}
	}
	if (loader_check_btf(&(struct error){0}) == 0)
		return true;
	script_warn(script, "%s, since this kernel has no BTF", fallback);
	return false;
}

void stacks_plan(struct script *script)
{
	script->unwinds_stacks = script->uses_user_stacks &&
				 !script->config.follows_frame_pointers && can_unwind(script);
	vec_for_each(map, &script->maps)
		(*map)->merges_stacks = script->unwinds_stacks && type_has_user_stack((*map)->key);
}
