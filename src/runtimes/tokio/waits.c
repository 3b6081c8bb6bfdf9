#include "runtimes/tokio/waits.h"

#include <string.h>

#include "base/affix.h"
#include "base/task_wait.h"

enum { MAX_NESTING = 128 };

/* By the start of a frame's name. The first row that fits counts. */
struct rule {
	const char *name;
	enum task_wait wait;
};

static const struct rule function_rules[] = {
	{.name = "tokio::sync::mutex::", .wait = TASK_WAITS_MUTEX},
	{.name = "tokio::sync::rwlock::", .wait = TASK_WAITS_MUTEX},
	{.name = "tokio::sync::semaphore::", .wait = TASK_WAITS_SEMAPHORE},
	{.name = "tokio::sync::mpsc::bounded::Sender::closed", .wait = TASK_WAITS_CONDITION},
	{.name = "tokio::sync::mpsc::bounded::Sender::", .wait = TASK_WAITS_SEND},
	{.name = "tokio::sync::mpsc::", .wait = TASK_WAITS_RECEIVE},
	{.name = "tokio::sync::broadcast::", .wait = TASK_WAITS_RECEIVE},
	{.name = "tokio::sync::barrier::", .wait = TASK_WAITS_CONDITION},
	{.name = "tokio::sync::watch::", .wait = TASK_WAITS_CONDITION},
	{.name = "tokio::signal::", .wait = TASK_WAITS_CONDITION},
	{.name = "tokio::task::join_set::", .wait = TASK_WAITS_JOIN},
	{.name = "tokio::time::interval::", .wait = TASK_WAITS_TIMER},
	{.name = "tokio::fs::", .wait = TASK_WAITS_IO},
	{.name = "tokio::io::", .wait = TASK_WAITS_IO},
	{.name = "tokio::net::", .wait = TASK_WAITS_IO},
	{0},
};

static const struct rule struct_rules[] = {
	{.name = "tokio::time::sleep::Sleep", .wait = TASK_WAITS_TIMER},
	{.name = "tokio::sync::notify::Notified", .wait = TASK_WAITS_CONDITION},
	{.name = "tokio::sync::oneshot::Receiver", .wait = TASK_WAITS_RECEIVE},
	{.name = "tokio::sync::mpsc::chan::Rx", .wait = TASK_WAITS_RECEIVE},
	{.name = "tokio::runtime::task::join::JoinHandle", .wait = TASK_WAITS_JOIN},
	{.name = "tokio::io::util::", .wait = TASK_WAITS_IO},
	{.name = "tokio::io::poll_evented::PollEvented", .wait = TASK_WAITS_IO},
	{.name = "futures_channel::mpsc::Receiver", .wait = TASK_WAITS_RECEIVE},
	{.name = "futures_channel::oneshot::Receiver", .wait = TASK_WAITS_RECEIVE},
	{.name = "futures_util::future::join_all::JoinAll", .wait = TASK_WAITS_JOIN},
	{.name = "futures_util::stream::futures_unordered::FuturesUnordered",
	 .wait = TASK_WAITS_JOIN},
	{0},
};

static enum task_wait wait_by(const struct rule *rules, const char *name)
{
	while (rules->name && !starts_with(name, rules->name))
		rules++;
	return rules->wait;
}

static const char *last_part(const char *path)
{
	const char *colon = strrchr(path, ':');

	return colon ? colon + 1 : path;
}

/* The type of a method's self, which the first state has among its arguments; or NULL. */
static const char *self_name(const struct rust_type *coroutine)
{
	vec_for_each(argument, &rust_type_load(coroutine->members.items[0].type)->members) {
		if (strcmp(argument->name, "self") != 0)
			continue;
		struct rust_type *type = rust_type_load(argument->type);
		const char *name = type->target ? rust_type_load(type->target)->name : type->name;

		if (*name && !starts_with(name, "core::") && !starts_with(name, "alloc::"))
			return last_part(name);
	}
	return NULL;
}

/* "shop::{impl#2}::pay::{async_fn_env#0}" is "shop::Cart::pay". A block is a {{closure}}. */
static const char *function_name(struct rust_types *types, const struct rust_type *coroutine)
{
	char *path = mem_string(coroutine->name);
	struct bytes name = {0};
	char *rest;

	for (const char *part = strtok_r(path, ":", &rest); part;
	     part = strtok_r(NULL, ":", &rest)) {
		const char *shown = starts_with(part, "{impl#")	     ? self_name(coroutine)
				    : starts_with(part, "{async_fn") ? NULL
				    : *part == '{'		     ? "{{closure}}"
								     : part;

		if (shown)
			bytes_printf(&name, "%s%s", name.count ? "::" : "", shown);
	}
	const char *kept = dict_intern(&types->names, name.count ? (char *)name.items : "[async]");

	vec_free(&name);
	free(path);
	return kept;
}

static const struct future_notes *make_notes(struct rust_types *types, struct rust_type *type,
					     int nesting)
{
	struct future_notes *notes = &rust_type_load(type)->notes;

	if (notes->is_made)
		return notes;
	/* A type that holds itself finds this answer. */
	notes->may_wait = true;
	if (nesting == MAX_NESTING)
		return notes;
	notes->is_made = true;
	notes->is_coroutine = type->kind == RUST_ENUM && type->members.count &&
			      starts_with(last_part(type->name), "{async_");
	notes->is_server = strcmp(type->name, "hyper::proto::h1::dispatch::Server") == 0 ||
			   strcmp(type->name, "hyper::proto::h2::server::H2Stream") == 0;
	notes->frame_name = notes->is_coroutine ? function_name(types, type) : type->name;
	notes->wait =
		wait_by(notes->is_coroutine ? function_rules : struct_rules, notes->frame_name);
	bool may_wait = notes->is_coroutine || notes->wait || type->kind == RUST_POLLED;

	if (type->kind == RUST_OWNER && type->target)
		may_wait = make_notes(types, type->target, nesting + 1)->may_wait;
	if (type->kind == RUST_STRUCT || type->kind == RUST_ENUM)
		vec_for_each(member, &type->members)
			may_wait =
				may_wait || make_notes(types, member->type, nesting + 1)->may_wait;
	notes->may_wait = may_wait;
	return notes;
}

const struct future_notes *future_notes(struct rust_types *types, struct rust_type *type)
{
	return make_notes(types, type, 0);
}
