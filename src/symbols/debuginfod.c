#include "symbols/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/library.h"
#include "base/units.h"

#define PATIENCE_NS (500 * NS_PER_MS)

struct fetch {
	struct build_id id;
	int fd;
	atomic_bool is_done;
};

struct fetcher {
	pthread_t thread;
	pthread_mutex_t lock; /* guards fetches */
	pthread_cond_t changed;
	VEC(struct fetch *) fetches;
	atomic_bool is_stopping;
	uint64_t waited_ns;
};

static _Thread_local struct fetcher *own_fetcher;

/* The client library brings in curl and TLS: too heavy to load at every start, or to link in. */
#ifdef HOOKLINE_STATIC
static int download(const struct build_id *id)
{
	return -1;
}
#else
static int is_abandoned(debuginfod_client *client, long done, long total)
{
	return own_fetcher->is_stopping;
}

static int download(const struct build_id *id)
{
	struct error ignored;
	void *library = library_open("libdebuginfod.so.1", &ignored);
	debuginfod_client *client = library ? LIBRARY_FUNCTION(library, debuginfod_begin)() : NULL;

	if (!client)
		return -1;
	LIBRARY_FUNCTION(library, debuginfod_set_progressfn)(client, is_abandoned);
	int fd = LIBRARY_FUNCTION(library, debuginfod_find_debuginfo)(client, id->bytes,
								      id->size_bytes, NULL);

	LIBRARY_FUNCTION(library, debuginfod_end)(client);
	return fd < 0 ? -1 : fd;
}
#endif

static void *fetch_all(void *argument)
{
	struct fetcher *fetcher = own_fetcher = argument;

	pthread_mutex_lock(&fetcher->lock);
	for (size_t next = 0; !fetcher->is_stopping;) {
		if (next == fetcher->fetches.count) {
			pthread_cond_wait(&fetcher->changed, &fetcher->lock);
			continue;
		}
		struct fetch *fetch = fetcher->fetches.items[next++];

		pthread_mutex_unlock(&fetcher->lock);
		fetch->fd = download(&fetch->id);
		pthread_mutex_lock(&fetcher->lock);
		fetch->is_done = true;
		pthread_cond_broadcast(&fetcher->changed);
	}
	pthread_mutex_unlock(&fetcher->lock);
	return NULL;
}

struct fetcher *fetcher_create(void)
{
	const char *urls = secure_getenv("DEBUGINFOD_URLS");

	if (!urls || !urls[0])
		return NULL;
	struct fetcher *fetcher = mem_alloc(sizeof(*fetcher));
	sigset_t all;
	sigset_t before;

	pthread_mutex_init(&fetcher->lock, NULL);
	pthread_cond_init(&fetcher->changed, NULL);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&fetcher->thread, NULL, fetch_all, fetcher);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code == 0)
		return fetcher;
	free(fetcher);
	return NULL;
}

void fetcher_destroy(struct fetcher *fetcher)
{
	if (!fetcher)
		return;
	pthread_mutex_lock(&fetcher->lock);
	fetcher->is_stopping = true;
	pthread_cond_broadcast(&fetcher->changed);
	pthread_mutex_unlock(&fetcher->lock);
	pthread_join(fetcher->thread, NULL);
	vec_for_each(fetch, &fetcher->fetches) {
		if ((*fetch)->fd >= 0)
			close((*fetch)->fd);
		free(*fetch);
	}
	vec_free(&fetcher->fetches);
	free(fetcher);
}

struct fetch *fetcher_start(struct fetcher *fetcher, const struct build_id *id)
{
	struct fetch *fetch = mem_alloc(sizeof(*fetch));
	uint64_t start_ns = clock_now_ns();
	uint64_t end_ns = start_ns + PATIENCE_NS - min_u64(fetcher->waited_ns, PATIENCE_NS);
	struct timespec end = {(time_t)(end_ns / NS_PER_S), (long)(end_ns % NS_PER_S)};

	fetch->id = *id;
	fetch->fd = -1;
	pthread_mutex_lock(&fetcher->lock);
	vec_push(&fetcher->fetches, fetch);
	pthread_cond_broadcast(&fetcher->changed);
	while (!fetch->is_done && clock_now_ns() < end_ns)
		pthread_cond_clockwait(&fetcher->changed, &fetcher->lock, CLOCK_MONOTONIC, &end);
	pthread_mutex_unlock(&fetcher->lock);
	fetcher->waited_ns += clock_now_ns() - start_ns;
	return fetch;
}

bool fetch_take(struct fetch *fetch, int *fd)
{
	if (!fetch->is_done)
		return false;
	*fd = fetch->fd;
	fetch->fd = -1;
	return true;
}
