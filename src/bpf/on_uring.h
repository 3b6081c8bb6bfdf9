/*
 * io_uring's submissions and completions. Both happen in the owner's process, whose threads
 * include the ring's poller and workers.
 */
#pragma once

#include "bpf/io.h"

/* ETIME, with which a timeout ends when all goes well. */
enum { TIMER_EXPIRED = 62 };

/* Unscrambled, user data that counts up or repeats takes next to no room in a file. */
static __always_inline __u64 uring_key(const void *ring, __u64 user_data)
{
	return id_of(ring) + user_data;
}

SEC("raw_tp")
int BPF_PROG(on_uring_submit, const void *address)
{
	struct cpu_page *page = traced_page();

	if (!page)
		return 0;
	const struct io_kiocb *request = TYPED(struct io_kiocb, address);
	const struct io_kiocb *untyped = address;

	/* It has asked for no completion. */
	if (BPF_CORE_READ(untyped, flags) & REQ_F_CQE_SKIP)
		return 0;
	emit_pinned(page, EVENT_URING_SUBMIT, FIELD(request, opcode), request_id(address),
		    uring_key(BPF_CORE_READ(untyped, ctx), FIELD(request, cqe.user_data)));
	return 0;
}

static __always_inline void emit_completion(struct cpu_page *page, const void *ring,
					    const void *request, const struct uring_cqe *cqe)
{
	/* With the request named, more to come is only the notice of a zero-copy send. */
	bool has_more = !request && cqe->flags & IORING_CQE_F_MORE;
	bool has_failed = cqe->result < 0 && cqe->result != -TIMER_EXPIRED;

	emit_pinned(page, EVENT_URING_COMPLETE,
		    (has_more ? URING_MORE : 0) | (has_failed ? URING_FAILED : 0),
		    request ? request_id(request) : 0,
		    request ? 0 : uring_key(ring, cqe->user_data));
}

SEC("raw_tp")
int on_uring_complete(volatile __u64 *arguments)
{
	struct cpu_page *page = traced_page();
	struct uring_cqe cqe;

	if (!page)
		return 0;
	if (io_config.uring_passes_cqe)
		bpf_probe_read_kernel(&cqe, sizeof(cqe), (const void *)arguments[2]);
	else
		cqe = (struct uring_cqe){arguments[2], arguments[3], arguments[4]};
	emit_completion(page, (const void *)arguments[0], (const void *)arguments[1], &cqe);
	return 0;
}

/* A completion that found the ring full. */
SEC("raw_tp")
int BPF_PROG(on_uring_overflow, const void *ring, __u64 user_data, __s32 result, __u32 flags)
{
	struct cpu_page *page = traced_page();

	if (page)
		emit_completion(page, ring, NULL, &(struct uring_cqe){user_data, result, flags});
	return 0;
}
