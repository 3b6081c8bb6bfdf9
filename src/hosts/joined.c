/* Reads the hosts' traces as one source, in the order of the first host's clock. */
#include "hosts/hosts.h"

enum { BATCH_EVENTS = 512 };

/* What the model takes to be true of every thread, so it must be of every host. */
#define SHARED_GROUPS                                                                              \
	(EVENTS_THREADS | EVENTS_SCHED | EVENTS_REASONS | EVENTS_SYSCALLS | EVENTS_IRQS |          \
	 EVENTS_FAULTS | EVENTS_IDLE)

struct cursor {
	const struct host *host;
	const struct event *event;
	size_t left;
	uint64_t time_ns; /* of the event, on the common clock; UINT64_MAX after the last */
	bool is_in_gap;
	uint64_t missing_events;
};

struct joined {
	struct source source;
	VEC(struct cursor) cursors;
	struct deliveries *deliveries;
	struct batch batch;
	struct bytes room;
	uint64_t end_ns;
	bool has_begun;
	bool has_ended;
};

static int advance(struct cursor *cursor, struct error *err)
{
	struct source *source = cursor->host->source;

	if (cursor->left > 1) {
		cursor->left--;
		cursor->event++;
	} else {
		ssize_t count = source->read(source, &cursor->event, err);

		if (count < 0)
			return -1;
		cursor->left = count;
	}
	cursor->time_ns = cursor->left
				  ? max_u64(cursor->time_ns,
					    host_common_ns(cursor->host, cursor->event->time_ns))
				  : UINT64_MAX;
	return 0;
}

static void put(struct joined *self, const struct event *event)
{
	batch_add(&self->batch, event);
	deliveries_follow(self->deliveries, event, &self->batch);
}

/* A gap would be every host's, and is never stored: it becomes a loss on its own CPUs. */
static void put_loss(struct joined *self, struct cursor *cursor, enum event_kind kind)
{
	for (unsigned cpu = 0; cpu < cursor->host->source->info.cpu_count; cpu++)
		put(self,
		    &(struct event){.time_ns = cursor->time_ns,
				    .kind = kind,
				    .cpu = cursor->host->first_cpu + cpu,
				    .a = kind == EVENT_LOSS_END && !cpu ? cursor->missing_events
									: 0});
	cursor->is_in_gap = kind == EVENT_LOSS_BEGIN;
}

static bool is_left_out(const struct joined *self, const struct host *host,
			const struct event *event)
{
	uint32_t groups = self->source.info.groups;

	if (event->kind == EVENT_NAME)
		return event->a >> 56 == NAME_WARNING ||
		       (event->a >> 56 == NAME_FACT &&
			(host->number || event->a == NAME_KEY(NAME_FACT, FACT_HOST)));
	return event->kind == EVENT_INFO || event->kind == EVENT_TICK ||
	       event->cpu >= host->source->info.cpu_count ||
	       (event->kind == EVENT_FUNCTION && !(groups & EVENTS_FUNCTIONS)) ||
	       (event->kind == EVENT_COUNTS && !(groups & EVENTS_COUNTERS));
}

static void take(struct joined *self, struct cursor *cursor)
{
	struct event event = *cursor->event;

	if (cursor->is_in_gap)
		put_loss(self, cursor, EVENT_LOSS_END);
	if (event.kind == EVENT_GAP) {
		cursor->missing_events = event.a;
		put_loss(self, cursor, EVENT_LOSS_BEGIN);
	} else if (!is_left_out(self, cursor->host, &event)) {
		event.time_ns = cursor->time_ns;
		host_renumber(cursor->host, &event, &self->room);
		put(self, &event);
	}
}

static int begin(struct joined *self, struct error *err)
{
	struct bytes names = {0};

	self->has_begun = true;
	vec_for_each(cursor, &self->cursors) {
		const struct host *host = cursor->host;

		if (host->number)
			bytes_printf(&names, ", %s (ids from %u)", host->name,
				     host->number * IDS_PER_HOST);
		else
			bytes_printf(&names, "%s", host->name);
	}
	batch_add_name(&self->batch, 0, NAME_KEY(NAME_FACT, FACT_HOST), (const char *)names.items);
	vec_free(&names);
	vec_for_each(cursor, &self->cursors)
		if (advance(cursor, err) < 0)
			return -1;
	return 0;
}

static ssize_t read_events(struct source *source, const struct event **events, struct error *err)
{
	struct joined *self = (struct joined *)source;

	batch_clear(&self->batch);
	if (!self->has_begun && begin(self, err) < 0)
		return -1;
	while (!self->has_ended && self->batch.events.count < BATCH_EVENTS) {
		struct cursor *earliest = self->cursors.items;

		vec_for_each(cursor, &self->cursors)
			earliest = cursor->time_ns < earliest->time_ns ? cursor : earliest;
		if (earliest->time_ns > self->end_ns) {
			batch_add(&self->batch,
				  &(struct event){.time_ns = self->end_ns, .kind = EVENT_TICK});
			self->has_ended = true;
			break;
		}
		take(self, earliest);
		if (advance(earliest, err) < 0)
			return -1;
	}
	*events = self->batch.events.items;
	return (ssize_t)self->batch.events.count;
}

static void close_joined(struct source *source)
{
	struct joined *self = (struct joined *)source;

	if (self->deliveries)
		deliveries_destroy(self->deliveries);
	batch_free(&self->batch);
	vec_free(&self->room);
	vec_free(&self->cursors);
	strings_free(&source->warnings);
	free(self);
}

static int admit(struct joined *self, struct host *host, struct error *err)
{
	struct trace_info *info = &self->source.info;
	const struct trace_info *own = &host->source->info;

	vec_for_each(cursor, &self->cursors) {
		const struct trace_info *other = &cursor->host->source->info;

		if (other->start_ns == own->start_ns && other->wall_start_ns == own->wall_start_ns)
			return error_set(err, "%s and %s are the same recording",
					 cursor->host->path, host->path);
	}
	if (own->architecture != info->architecture)
		return error_set(
			err, "%s is from another architecture, whose syscalls have other numbers",
			host->path);
	if (self->cursors.count && (info->groups ^ own->groups) & EVENTS_LIGHT)
		return error_set(err, "cannot merge %s: record every host with --light, or none",
				 host->path);
	if (own->groups & EVENTS_SOME_DETAIL)
		return error_set(
			err,
			"cannot merge %s, which is partly in full detail: record without --light or without --after",
			host->path);
	if (!host->source->seek)
		return error_set(err, "%s must be a file, because it is read twice", host->path);
	host->number = self->cursors.count;
	host->first_cpu = info->cpu_count;
	if ((info->cpu_count += own->cpu_count) > MAX_CPUS)
		return error_set(err, "the hosts have more than %d CPUs in all", MAX_CPUS);
	info->groups =
		(info->groups & own->groups) | ((info->groups | own->groups) & ~SHARED_GROUPS);
	vec_push(&self->cursors, (struct cursor){host});
	return 0;
}

static void check_probes(struct joined *self)
{
	const struct host *first = NULL;

	vec_for_each(cursor, &self->cursors) {
		if (!cursor->host->probes_hash)
			continue;
		if (first && first->probes_hash != cursor->host->probes_hash) {
			self->source.info.groups &= ~(EVENTS_FUNCTIONS | EVENTS_COUNTERS);
			strings_add(
				&self->source.warnings,
				"functions and counters are left out, because %s and %s have different ones",
				first->path, cursor->host->path);
			return;
		}
		first = cursor->host;
	}
}

static int find_window(struct joined *self, struct error *err)
{
	struct trace_info *info = &self->source.info;
	const struct host *last_begun = self->cursors.items->host;
	const struct host *first_ended = last_begun;

	self->end_ns = first_ended->end_ns;
	vec_for_each(cursor, &self->cursors) {
		const struct host *host = cursor->host;
		const struct trace_info *own = &host->source->info;
		uint64_t start_ns = host_common_ns(host, own->start_ns);

		if (start_ns > info->start_ns) {
			info->wall_start_ns += start_ns - info->start_ns;
			info->start_ns = start_ns;
			last_begun = host;
		}
		if (host_common_ns(host, host->end_ns) < self->end_ns) {
			self->end_ns = host_common_ns(host, host->end_ns);
			first_ended = host;
		}
		if (!info->command_pid && own->command_pid)
			info->command_pid = own->command_pid + host->number * IDS_PER_HOST;
	}
	if (info->start_ns < self->end_ns)
		return 0;
	error_set(err, "%s ends %s before %s begins", first_ended->path,
		  format_duration(info->start_ns - self->end_ns).text, last_begun->path);
	return error_hint(err, "record on all the hosts at the same time");
}

static int prepare(struct joined *self, struct host *hosts, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (admit(self, &hosts[i], err) < 0)
			return -1;
	for (size_t i = 0; i < count; i++) {
		if (host_survey(&hosts[i], err) < 0)
			return -1;
		strings_add_all(&self->source.warnings, &hosts[i].warnings);
	}
	check_probes(self);
	hosts_relate_clocks(hosts, count, &self->source.warnings);
	return find_window(self, err);
}

struct source *hosts_join(struct host *hosts, size_t count, struct error *err)
{
	struct joined *self = mem_alloc(sizeof(*self));

	self->source = (struct source){
		.info = hosts->source->info, .read = read_events, .close = close_joined};
	self->source.info.cpu_count = 0;
	if (prepare(self, hosts, count, err) < 0) {
		close_joined(&self->source);
		return NULL;
	}
	self->deliveries = deliveries_create(&self->source.info);
	return &self->source;
}
