/*
 * Requests: what services owe their clients, where each one's time went, and which thread works on
 * which when. An observer gets them through on_request and on_stint; its analysis needs
 * EVENTS_TRANSFERS and uses EVENTS_REQUESTS.
 *
 * A process that marks requests has those. Any other has those that the protocol parsers found on
 * the sockets that it serves. Where they found none, requests are inferred: one ends with the last
 * write before the next read. Only requests that are read inside the window are told.
 */
#pragma once

#include "base/hist.h"
#include "model/span.h"
#include "trace/message.h"

#define EVENTS_REQUESTS (EVENTS_SYSCALLS | EVENTS_MARKS | EVENTS_SOCKETS | EVENTS_MESSAGES)

/* A program at an address. It lasts as long as the model. */
struct service {
	const char *name;    /* its process's, or empty if that is not on this machine */
	const char *address; /* empty for marked requests */
};

/* The requests of one name to one service. It lasts as long as the model. */
struct endpoint {
	const struct service *service;
	const char *name; /* where requests are inferred, the service's address */
	uint32_t index;	  /* small, for arrays */
	uint8_t protocol; /* enum message_protocol */
	bool is_marked;
	bool is_selected; /* by --service and --endpoint */
};

/* "http", "postgres" and so on; "marks", "tls", or "unknown". */
const char *endpoint_protocol(const struct endpoint *endpoint);

static inline bool endpoint_is_database(const struct endpoint *endpoint)
{
	return endpoint->protocol == MESSAGE_POSTGRES || endpoint->protocol == MESSAGE_MYSQL;
}

static inline bool endpoint_is_http(const struct endpoint *endpoint)
{
	return endpoint->protocol == MESSAGE_HTTP1 || endpoint->protocol == MESSAGE_HTTP2;
}

static inline bool endpoint_is_inferred(const struct endpoint *endpoint)
{
	return !endpoint->is_marked &&
	       (endpoint->protocol == MESSAGE_UNKNOWN || endpoint->protocol == MESSAGE_TLS);
}

/* What kept the lock or the thread that a request waited for. */
struct holder_activity {
	const struct endpoint *endpoint; /* that it served or last served, or NULL */
	const struct endpoint *callee;	 /* in CAUSE_CALL */
	const struct stack *stack;
	uint32_t pid; /* 0 if nothing is known */
	uint32_t client_pid;
	char client_comm[COMM_BYTES]; /* of a database session's client, if it is on this machine */
	uint8_t cause;		      /* enum cause: what it did for most of the time */
	uint8_t lock_type;	      /* enum lock_type, if the lock is of a known kind */
	bool is_in_transaction;
	bool is_latch; /* the lock guards the database's own structures, and no row or table */
};

/* The time of one kind that a request spent in one endpoint: its own, or one further down. */
struct step {
	const struct endpoint *endpoint;
	const struct endpoint *caller; /* of that endpoint, or NULL if it is the request's own */
	uint64_t count;
	uint64_t total_ns;
	/* The rest is about the longest piece. */
	uint64_t longest_start_ns;
	uint64_t longest_ns;
	const struct stack *stack;    /* or another piece's, if it had none */
	const struct task_site *site; /* where samples found its task, or NULL: see task_sites.h */
	struct holder_activity holder;
	uint32_t tid;
	uint8_t cause;	    /* enum cause */
	bool is_unaccepted; /* CAUSE_QUEUED: mostly in the listener's accept queue */
};

struct steps {
	struct step *items;
	size_t count;
	size_t capacity;
};

/* The sum may be zeroed. */
static inline void step_merge(struct step *sum, const struct step *step)
{
	uint64_t count = sum->count + step->count;
	uint64_t total_ns = sum->total_ns + step->total_ns;
	const struct stack *stack = sum->stack ? sum->stack : step->stack;

	if (step->longest_ns > sum->longest_ns || !sum->endpoint) {
		*sum = *step;
		stack = step->stack ? step->stack : stack;
	}
	sum->count = count;
	sum->total_ns = total_ns;
	sum->stack = stack;
}

static inline bool step_is_like(const struct step *step, const struct step *other)
{
	return step->cause == other->cause && step->endpoint == other->endpoint &&
	       step->caller == other->caller && step->site == other->site;
}

/* The step of a request, as that of all those that the request stands for. */
static inline struct step step_weighted(const struct step *step, uint64_t weight)
{
	struct step all = *step;

	all.count *= weight;
	all.total_ns *= weight;
	return all;
}

/* Adds to the step that is like it. */
void steps_add(struct steps *steps, const struct step *step);

/* The calls that a request made to one endpoint. */
struct request_calls {
	const struct endpoint *callee;
	uint64_t count;
	uint64_t total_ns;
	uint64_t serial_ns;	   /* in those that began after the call before had been answered */
	uint64_t pipelined;	   /* how many were sent behind another, on its connection */
	const struct stack *stack; /* that waited for one, or NULL */
};

/* One of those calls. */
struct outgoing_call {
	const struct endpoint *callee;
	uint64_t start_ns;
	uint64_t end_ns;	 /* its reply had been read; 0 if the request ended first */
	uint64_t child_start_ns; /* of the request that it caused, or 0 if that is not traced */
	uint64_t child_serial;	 /* of the same */
};

enum { MAX_OUTGOING_CALLS = 1000 };

/*
 * It lives until on_request, which comes after all its stints. For an inferred one that is when the
 * socket is next read or is closed, which can be long after end_ns.
 */
struct request {
	uint32_t index; /* small, for arrays; another request gets it afterwards */
	uint32_t pid;
	uint64_t serial; /* from 1, and never used again */
	uint64_t id;	 /* the program's own, or the socket's */
	const struct endpoint *endpoint;
	/* The arrival of its first byte, or of its connection if it is the first. */
	uint64_t start_ns;
	uint64_t read_ns;	 /* a thread took it up */
	uint64_t first_byte_ns;	 /* of the reply; 0 if it is marked */
	uint64_t first_chunk_ns; /* of a streamed reply's body, or 0 */
	uint64_t end_ns;	 /* the last byte of the reply */
	struct steps steps;	 /* they add up to its latency */
	VEC(struct request_calls) calls;
	VEC(struct outgoing_call) outgoing; /* the first MAX_OUTGOING_CALLS */
	struct hist chunk_gaps;
	uint32_t ahead; /* how many of its endpoint had no answer yet when it was read */
	/* How many requests it stands for: 1, unless a light trace has only a sample of them. */
	uint16_t weight;
	uint16_t status;
	bool is_error;
	bool has_tasks; /* its process has, so only their samples tell what it awaited */
	bool is_nested; /* it is the far end of a call that a selected request made */
	/* It has no known end, or events were lost. Leave it out of every figure. */
	bool is_cut;
	bool is_void; /* it is cut because it was no request after all, such as a handshake */
	/* Its socket seems to carry several requests at once, so the reply may be another's. */
	bool is_overlapped;
};

static inline uint64_t request_latency_ns(const struct request *request)
{
	return request->end_ns - request->start_ns;
}

/* NULL if it has none. */
static inline const struct step *request_largest_step(const struct request *request)
{
	const struct step *largest = NULL;

	vec_for_each(step, &request->steps)
		if (!largest || step->total_ns > largest->total_ns)
			largest = step;
	return largest;
}

/*
 * A thread's stints tile its life. Each is told after the spans in it and before any later one,
 * and may be empty. A request's last stint is that of the thread which ended it.
 */
struct stint {
	const struct thread *thread;
	const struct request *request; /* NULL: it worked on none */
	uint64_t start_ns;
	uint64_t end_ns;
};
