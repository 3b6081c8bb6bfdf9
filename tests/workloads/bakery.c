/*
 * A small marked server with something of everything for a page to show: a thread takes orders,
 * three workers fill them under one lock, and a fifth thread now and then holds that lock for long.
 *
 *   bakery ORDERS [NAME]    NAME is for the fifth thread and its mark
 *   bakery ORDERS slow      each order also spends time in polish()
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "hookline/mark.h"

#define NAMED __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

enum { WORKERS = 3, BASKET_BYTES = 24 * 4096 };

static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static int orders[2];
static int receipts[2];
static int journal;
static atomic_bool is_closed;
static const char *auditor_name = "stocktaker";

static int64_t cpu_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

__attribute__((always_inline)) static inline void compute(int64_t us)
{
	int64_t end_us = cpu_us() + us;

	do
		for (volatile int step = 0; step < 40000; step++)
			;
	while (cpu_us() < end_us);
}

NAMED static void parse_order(uint64_t id)
{
	char *basket = mmap(NULL, BASKET_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	hookline_span_begin("parse");
	if (basket != MAP_FAILED) {
		memset(basket, 1, BASKET_BYTES);
		compute(200 + (int64_t)(id * 137 % 500));
		munmap(basket, BASKET_BYTES);
	}
	hookline_span_end();
}

NAMED static void reserve_stock(void)
{
	hookline_span_begin("reserve stock");
	pthread_mutex_lock(&stock_lock);
	compute(150);
	pthread_mutex_unlock(&stock_lock);
	hookline_span_end();
}

NAMED static void polish(void)
{
	compute(1500);
}

NAMED static void write_journal(void)
{
	static const char entry[256 * 1024];

	hookline_span_begin("journal");
	for (int part = 0; part < 4; part++)
		if (pwrite(journal, entry, sizeof(entry), 0) < 0)
			exit(1);
	hookline_span_end();
}

NAMED static void *fill_orders(void *name)
{
	uint64_t id;

	pthread_setname_np(pthread_self(), name);
	while (read(orders[0], &id, sizeof(id)) == sizeof(id)) {
		hookline_request_resume(id);
		parse_order(id);
		reserve_stock();
		if (strcmp(auditor_name, "slow") == 0)
			polish();
		write_journal();
		hookline_request_end(id);
		if (write(receipts[1], "", 1) != 1)
			exit(1);
	}
	return NULL;
}

NAMED static void count_stock(void)
{
	pthread_mutex_lock(&stock_lock);
	hookline_mark(auditor_name);
	compute(3000);
	usleep(6000);
	compute(2000);
	pthread_mutex_unlock(&stock_lock);
	NO_TAIL_CALL();
}

NAMED static void *audit(void *unused)
{
	pthread_setname_np(pthread_self(), auditor_name);
	while (!is_closed) {
		usleep(25000);
		count_stock();
	}
	return NULL;
}

NAMED static void take_orders(uint64_t count)
{
	char receipt;

	for (uint64_t id = 1; id <= count + WORKERS; id++) {
		if (id > WORKERS && read(receipts[0], &receipt, 1) != 1)
			exit(1);
		if (id > count)
			continue;
		usleep(300 + id * 211 % 900);
		hookline_request_begin(id, id % 4 ? "order" : "refund");
		compute(50);
		hookline_request_pause(id);
		if (write(orders[1], &id, sizeof(id)) != sizeof(id))
			exit(1);
	}
}

int main(int argc, char **argv)
{
	static char names[WORKERS][16] = {"worker-1", "worker-2", "worker-3"};
	pthread_t threads[WORKERS + 1];

	journal = memfd_create("journal", 0);
	if (argc < 2 || journal < 0 || pipe(orders) || pipe(receipts))
		return 2;
	if (argc > 2)
		auditor_name = argv[2];
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&threads[i], NULL, fill_orders, names[i]);
	pthread_create(&threads[WORKERS], NULL, audit, NULL);
	take_orders(strtoull(argv[1], NULL, 10));
	is_closed = 1;
	close(orders[1]);
	for (int i = 0; i <= WORKERS; i++)
		pthread_join(threads[i], NULL);
	/* A call that fails, for the page to name its error. */
	return open("/nonexistent", O_RDONLY) >= 0;
}
