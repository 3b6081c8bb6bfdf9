/* The inside of the request tracker: requests.c keeps the books, exchanges.c reads the sockets. */
#pragma once

#include "model/machine.h"

struct open_request {
	struct request request;
	uint32_t holders; /* threads that work on it now */
	bool is_selected; /* one that has worked on it is */
};

/* A process. */
struct server {
	struct map marked;  /* struct open_request by id */
	struct map sockets; /* exchanges.c's own */
	bool has_marks;
};

/* A thread. */
struct worker {
	const struct thread *thread; /* NULL in a free slot */
	struct open_request *request;
	uint64_t since_ns;
	uint64_t pauses; /* how often it has polled or slept */
};

struct requests {
	struct model *model;
	VEC(struct worker) workers; /* by the thread's index */
	struct map servers;	    /* by the process's serial */
	VEC(uint32_t) free_indexes;
	uint32_t index_count;
	int close_syscalls[2];
};

/* It must come before every other observer, to end a stint ahead of the span that follows. */
extern const struct observer requests_observer;

struct requests *requests_create(struct model *model) NEVER_NULL;
void requests_destroy(struct requests *requests);

/* The pointer lasts until the next call. */
struct worker *requests_worker(struct requests *requests, const struct thread *thread);
struct server *requests_server(struct requests *requests, const struct thread *thread);
/* Ends the thread's stint. The next is on this request, which may be NULL. */
void worker_turn(struct requests *requests, struct worker *worker, struct open_request *request);
struct open_request *request_begin(struct requests *requests, const struct worker *worker,
				   uint64_t id) NEVER_NULL;
/* Ends the stints on it, that of last, unless NULL, last. */
void request_put_down(struct requests *requests, struct open_request *request, struct worker *last);
/* Tells the observers, and frees it. */
void request_end(struct requests *requests, struct open_request *request, bool is_cut);

/* exchanges.c */
void exchanges_on_span(void *state, const struct span *span);
void exchanges_on_call(void *state, const struct call *call);
void exchanges_on_transfer(void *state, const struct socket_transfer *transfer);
void exchanges_on_wait(void *state, const struct wait *wait);
/* Ends the process's inferred requests, and forgets its sockets. */
void exchanges_end(struct requests *requests, struct server *server, bool is_cut);
