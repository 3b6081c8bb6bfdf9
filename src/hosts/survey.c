/* The first reading of a host's trace: when its TCP streams were written, and when they arrived. */
#include "hosts/hosts.h"

enum { MAX_PASSAGES = 1 << 18 };

struct survey {
	struct host *host;
	struct model *model;
	struct map
		sound_since; /* by a socket's serial: when its count of bytes was last set right */
	uint64_t doubted_ns; /* the end of the last loss */
	bool is_joined;
};

/* Thinning by key makes both ends keep the same bytes. */
static void add_passage(struct passages *passages, const struct socket *socket, bool is_arrival,
			uint64_t position, uint64_t time_ns)
{
	uint64_t place[] = {ends_key(&socket->ends, is_arrival), position};
	struct passage passage = {.key = hash_bytes(place, sizeof(place)), .time_ns = time_ns};
	size_t kept = 0;

	if (passage.key <= UINT64_MAX >> passages->halvings)
		vec_push(&passages->all, passage);
	if (passages->all.count < MAX_PASSAGES)
		return;
	passages->halvings += passages->halvings < 63;
	vec_for_each(old, &passages->all)
		if (old->key <= UINT64_MAX >> passages->halvings && kept < MAX_PASSAGES * 3 / 4)
			passages->all.items[kept++] = *old;
	passages->all.count = kept;
}

/* Loopback is told by its key, which alone depends on the namespace. */
static bool may_cross(const struct socket *socket)
{
	struct socket_ends elsewhere = socket->ends;

	elsewhere.network++;
	return socket->ends.flags & SOCKET_FOLLOWED &&
	       ends_key(&elsewhere, false) == ends_key(&socket->ends, false);
}

static void on_transfer(void *state, const struct socket_transfer *transfer)
{
	struct survey *survey = state;
	const struct socket *socket = transfer->socket;
	const uint64_t *sound_ns = map_get(&survey->sound_since, socket->serial);

	if (transfer->is_write && transfer->size_bytes && !transfer->call->is_cut &&
	    may_cross(socket) && (sound_ns ? *sound_ns : socket->opened_ns) > survey->doubted_ns)
		add_passage(&survey->host->sends, socket, false,
			    socket->earlier_tx_bytes + socket->tx_bytes - transfer->size_bytes,
			    transfer->call->start_ns);
}

static void on_arrival(void *state, const struct arrival *arrival)
{
	struct survey *survey = state;
	const struct socket *socket = arrival->socket;

	/* A count that lags only makes an arrival seem late, which misleads no bound. */
	if (may_cross(socket))
		add_passage(&survey->host->arrivals, socket, true,
			    socket->earlier_rx_bytes + socket->rx_bytes - arrival->size_bytes,
			    arrival->time_ns);
}

static void on_socket_end(void *state, const struct socket *socket)
{
	free(map_remove(&((struct survey *)state)->sound_since, socket->serial));
}

static void on_thread_end(void *state, const struct thread *thread)
{
	((struct survey *)state)->is_joined |= thread->tid >= IDS_PER_HOST;
}

static void on_event(void *state, const struct event *event, const struct thread *thread)
{
	struct survey *survey = state;
	const struct socket *socket = model_socket(survey->model, event->a);

	if (event->kind != EVENT_SOCKET_SENT)
		survey->doubted_ns = event->kind == EVENT_LOSS_BEGIN ? UINT64_MAX : event->time_ns;
	else if (socket)
		*(uint64_t *)map_ensure(&survey->sound_since, socket->serial, sizeof(uint64_t)) =
			event->time_ns;
}

static int compare_keys(const void *left, const void *right)
{
	return ORDER(((const struct passage *)left)->key, ((const struct passage *)right)->key);
}

/* A key comes twice when a later connection has the same ports, and then tells nothing. */
static void keep_unique(struct passages *passages)
{
	struct passage *all = passages->all.items;
	size_t kept = 0;

	vec_sort(&passages->all, compare_keys);
	for (size_t first = 0, end = 0; first < passages->all.count; first = end) {
		while (end < passages->all.count && all[end].key == all[first].key)
			end++;
		if (end == first + 1)
			all[kept++] = all[first];
	}
	passages->all.count = kept;
}

static void take_names(struct host *host, const struct model *model)
{
	static const enum name_space numbered[] = {NAME_FUNCTION, NAME_COUNTER};
	struct bytes probes = {0};
	const char *text;

	host->name = mem_string(model_name(model, NAME_FACT, FACT_HOST) ?: host->path);
	for (uint64_t id = 0; (text = model_name(model, NAME_WARNING, id)); id++)
		strings_add(&host->warnings, "%s: %s", host->path, text);
	strings_add_all(&host->warnings, &host->source->warnings);
	for (size_t i = 0; i < ARRAY_COUNT(numbered); i++)
		for (uint64_t id = 0; (text = model_name(model, numbered[i], id)); id++)
			bytes_printf(&probes, "%zu %s\n", i, text);
	host->probes_hash = probes.count ? hash_bytes(probes.items, probes.count) : 0;
	vec_free(&probes);
}

int host_survey(struct host *host, struct error *err)
{
	static const struct observer observer = {
		.on_transfer = on_transfer,
		.on_arrival = on_arrival,
		.on_socket_end = on_socket_end,
		.on_thread_end = on_thread_end,
		.kinds = {EVENT_SOCKET_SENT, EVENT_LOSS_BEGIN, EVENT_LOSS_END, EVENT_GAP},
		.on_event = on_event,
	};
	struct source *source = host->source;
	struct survey survey = {.host = host,
				.model = model_create(&source->info, source->info.start_ns, NULL)};
	const struct event *events;
	ssize_t count;

	model_observe(survey.model, &observer, &survey);
	while ((count = source->read(source, &events, err)) > 0)
		model_feed(survey.model, events, count);
	host->end_ns = max_u64(model_now_ns(survey.model), source->info.start_ns);
	model_finish(survey.model, host->end_ns);
	take_names(host, survey.model);
	model_destroy(survey.model);
	map_free(&survey.sound_since, free);
	keep_unique(&host->sends);
	keep_unique(&host->arrivals);
	if (count == 0 && survey.is_joined) {
		error_set(err, "%s is itself a merged trace", host->path);
		return error_hint(err, "merge all the hosts' own traces at once");
	}
	return count < 0 ? -1 : source->seek(source, 0, err);
}

void host_free(struct host *host)
{
	if (host->source)
		host->source->close(host->source);
	free(host->name);
	strings_free(&host->warnings);
	vec_free(&host->sends.all);
	vec_free(&host->arrivals.all);
}
