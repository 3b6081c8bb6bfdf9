/*
 * io_uring requests of known number and length. With no argument it plays each case once and prints
 * what it measured; "read FILE" and "iopoll FILE" read a disk; "nop COUNT" times empty requests.
 */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { ENTRIES = 32, BLOCK_BYTES = 4096, TIMEOUT_NS = 20000000 };

struct ring {
	int fd;
	struct io_uring_params params;
	char *memory;
	struct io_uring_sqe *sqes;
	unsigned queued;
};

static long check(long result, const char *what)
{
	if (result >= 0)
		return result;
	perror(what);
	exit(1);
}

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static unsigned *word(const struct ring *ring, unsigned offset)
{
	return (unsigned *)(ring->memory + offset);
}

static struct ring ring_open(unsigned flags)
{
	struct ring ring = {.params = {.flags = flags, .sq_thread_idle = 20}};

	ring.fd = (int)check(syscall(SYS_io_uring_setup, ENTRIES, &ring.params), "io_uring_setup");
	ring.memory = mmap(NULL, ring.params.sq_off.array + ENTRIES * sizeof(unsigned),
			   PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQ_RING);
	ring.sqes = mmap(NULL, ENTRIES * sizeof(*ring.sqes), PROT_READ | PROT_WRITE, MAP_SHARED,
			 ring.fd, IORING_OFF_SQES);
	check(ring.memory == MAP_FAILED || ring.sqes == MAP_FAILED ? -1 : 0, "mmap");
	return ring;
}

static void queue(struct ring *ring, struct io_uring_sqe sqe)
{
	unsigned *tail = word(ring, ring->params.sq_off.tail);

	ring->sqes[*tail % ENTRIES] = sqe;
	word(ring, ring->params.sq_off.array)[*tail % ENTRIES] = *tail % ENTRIES;
	__atomic_store_n(tail, *tail + 1, __ATOMIC_RELEASE);
	ring->queued++;
}

/* Submits what is queued, and takes this many completions. */
static void run(struct ring *ring, unsigned completions)
{
	unsigned *head = word(ring, ring->params.cq_off.head);

	do {
		unsigned wanted = completions < ENTRIES ? completions : ENTRIES;

		check(syscall(SYS_io_uring_enter, ring->fd, ring->queued, wanted,
			      IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP, NULL, 0),
		      "io_uring_enter");
		ring->queued = 0;
		__atomic_store_n(head, *head + wanted, __ATOMIC_RELEASE);
		completions -= wanted;
	} while (completions);
}

/* Returns how long it took. */
static long repeat(struct ring *ring, struct io_uring_sqe sqe, long count)
{
	long start_ns = now_ns();

	for (long i = 0; i < count; i++) {
		queue(ring, sqe);
		run(ring, 1);
	}
	return now_ns() - start_ns;
}

/* It completes three times, and a fourth with an error when it is removed. */
static void poll_many_times(struct ring *ring)
{
	int ends[2];
	char byte = 0;

	check(pipe(ends), "pipe");
	queue(ring, (struct io_uring_sqe){IORING_OP_POLL_ADD, .fd = ends[0], .poll_events = POLLIN,
					  .len = IORING_POLL_ADD_MULTI, .user_data = 7});
	run(ring, 0);
	for (int i = 0; i < 3; i++) {
		check(write(ends[1], &byte, 1), "write");
		run(ring, 1);
		check(read(ends[0], &byte, 1), "read");
	}
	queue(ring, (struct io_uring_sqe){IORING_OP_POLL_REMOVE, .addr = 7});
	run(ring, 2);
}

/* The completion ring holds two batches, so the third overflows. */
static void overflow(struct ring *ring)
{
	for (int i = 0; i < 3 * ENTRIES; i++) {
		queue(ring, (struct io_uring_sqe){IORING_OP_NOP, .user_data = 100 + i});
		if (ring->queued == ENTRIES)
			run(ring, 0);
	}
	run(ring, 3 * ENTRIES);
}

static void play(void)
{
	struct __kernel_timespec wait = {0, TIMEOUT_NS};
	struct io_uring_sqe timeout = {IORING_OP_TIMEOUT, .addr = (uintptr_t)&wait, .len = 1};
	struct ring ring = ring_open(0);
	struct ring polled = ring_open(IORING_SETUP_SQPOLL);
	int file = (int)check(memfd_create("data", 0), "memfd_create");
	long timeouts_ns = repeat(&ring, timeout, 5);

	repeat(&ring, (struct io_uring_sqe){IORING_OP_FSYNC, IOSQE_ASYNC, .fd = file}, 7);
	repeat(&ring, (struct io_uring_sqe){IORING_OP_CLOSE, .fd = 999}, 2);
	repeat(&polled, (struct io_uring_sqe){IORING_OP_FADVISE, .fd = file}, 11);
	queue(&ring, (struct io_uring_sqe){IORING_OP_NOP, IOSQE_CQE_SKIP_SUCCESS});
	run(&ring, 0);
	overflow(&ring);
	poll_many_times(&ring);
	printf("{\"pid\": %d, \"timeouts_ns\": %ld}\n", getpid(), timeouts_ns);
}

/* Four batches of adjacent blocks, which the kernel is free to merge. */
static void read_disk(const char *path, unsigned flags)
{
	static char blocks[ENTRIES][BLOCK_BYTES] __attribute__((aligned(BLOCK_BYTES)));
	int fd = (int)check(open(path, O_RDONLY | O_DIRECT), path);
	struct ring ring = ring_open(flags);

	for (uint64_t i = 0; i < 4 * (uint64_t)ENTRIES; i++) {
		queue(&ring, (struct io_uring_sqe){IORING_OP_READ, .fd = fd, .off = i * BLOCK_BYTES,
						   .addr = (uintptr_t)blocks[i % ENTRIES],
						   .len = BLOCK_BYTES});
		if (ring.queued == ENTRIES)
			run(&ring, ENTRIES);
	}
}

int main(int argc, char **argv)
{
	if (argc < 3) {
		play();
	} else if (strcmp(argv[1], "nop") == 0) {
		struct ring ring = ring_open(0);
		long count = strtol(argv[2], NULL, 10);

		printf("%ld\n", repeat(&ring, (struct io_uring_sqe){IORING_OP_NOP}, count) / count);
	} else {
		read_disk(argv[2], strcmp(argv[1], "iopoll") == 0 ? IORING_SETUP_IOPOLL : 0);
	}
	return 0;
}
