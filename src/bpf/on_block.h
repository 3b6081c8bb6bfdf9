/* Block requests, from the driver's getting one to its completion. */
#pragma once

#include "bpf/io.h"

/* Whose request it is, as another thread or an interrupt may be the one to issue it. */
struct claim {
	__u64 made_ns; /* the kernel's own stamp, which tells it from the next at its address; or 0
			*/
	__u32 tid;
	bool is_open;
	bool is_issued;
};

/* By the address of a request, or of a disk that is to be flushed. Both are used again and again.
 */
GROWING_HASH(__u64, struct claim) claims SEC(".maps");

static __always_inline struct claim *claim_of(const void *address)
{
	struct claim *claim = bpf_map_lookup_elem(&claims, &address);

	if (claim)
		return claim;
	if (bpf_map_update_elem(&claims, &address, &(struct claim){0}, BPF_ANY) != 0)
		count_failure();
	return bpf_map_lookup_elem(&claims, &address);
}

static __always_inline void claim_unless_open(struct cpu_page *page, struct claim *claim,
					      __u64 made_ns)
{
	if (!claim->is_open || (claim->made_ns && claim->made_ns != made_ns))
		*claim = (struct claim){made_ns, page->tid, true};
}

static __always_inline bool is_recorded(const struct claim *claim)
{
	return config.mode == TARGET_ALL || (claim->tid != TID_OTHER && claim->tid != TID_IDLE);
}

SEC("raw_tp")
int BPF_PROG(on_block_start, const void *address)
{
	struct cpu_page *page = this_page();
	struct claim *claim = claim_of(address);

	if (page && claim)
		*claim = (struct claim){0, page->tid, true};
	return 0;
}

/* Before 5.11 these tracepoints gave the queue first. */
static __always_inline const void *block_argument(const volatile __u64 *arguments, bool is_second)
{
	if (!is_second)
		return (const void *)arguments[0];
	__u64 second = arguments[1];

	/* The verifier refuses one load whose offset is chosen, which is what the compiler prefers.
	 */
	asm volatile("" : "+r"(second));
	return (const void *)second;
}

static __always_inline const struct gendisk *disk_of_bio(const struct bio *bio)
{
	if (bpf_core_field_exists(bio->bi_bdev))
		return BPF_CORE_READ(bio, bi_bdev, bd_disk);
	return BPF_CORE_READ((const struct bio___with_disk *)bio, bi_disk);
}

/* The request is TYPED. */
static __always_inline const struct gendisk *disk_of_request(const struct request *request)
{
	if (!bpf_core_field_exists(request->q->disk))
		return BPF_CORE_READ((const struct request___with_disk *)request, rq_disk);
	const struct request_queue *queue = FIELD(request, q);

	return FIELD(queue, disk);
}

/* Before 6.5. A request that is requeued comes here again, and one that never waits, not at all. */
SEC("raw_tp")
int on_block_insert(volatile __u64 *arguments)
{
	const struct request *request = block_argument(arguments, io_config.request_follows_queue);
	struct cpu_page *page = this_page();
	struct claim *claim = claim_of(request);

	if (page && claim)
		claim_unless_open(page, claim, BPF_CORE_READ(request, start_time_ns));
	return 0;
}

/* The kernel sends a request of its own to flush a disk, for all who have asked meanwhile. */
SEC("raw_tp")
int on_block_bio(volatile __u64 *arguments)
{
	const void *address = block_argument(arguments, io_config.bio_follows_queue);
	struct cpu_page *page = traced_page();

	if (!page)
		return 0;
	__u32 flags = FIELD(TYPED(struct bio, address), bi_opf);

	if (!(flags >> bpf_core_enum_value(enum req_flag_bits, __REQ_PREFLUSH) & 1))
		return 0;
	struct claim *claim = claim_of(disk_of_bio(address));

	if (claim)
		*claim = (struct claim){0, page->tid, true};
	return 0;
}

static __always_inline void claim_flush(struct claim *claim, const struct gendisk *disk)
{
	struct claim *asked = claim_of(disk);

	if (!asked || !asked->is_open)
		return;
	claim->tid = asked->tid;
	asked->is_open = false;
}

SEC("raw_tp")
int on_block_issue(volatile __u64 *arguments)
{
	const void *address = block_argument(arguments, io_config.request_follows_queue);
	const struct request *request = TYPED(struct request, address);
	struct cpu_page *page = this_page();
	struct claim *claim = claim_of(address);
	__u64 made_ns = FIELD(request, start_time_ns);
	__u32 operation = FIELD(request, cmd_flags) & REQ_OP_MASK;

	if (!page || !claim)
		return 0;
	claim_unless_open(page, claim, made_ns);
	const struct gendisk *disk = disk_of_request(request);

	if (operation == BLOCK_FLUSH && !claim->is_issued)
		claim_flush(claim, disk);
	if (!is_recorded(claim) || !disk)
		return 0;
	pin();
	__u64 time_ns = bpf_ktime_get_ns();
	__u64 *slot = ring_reserve(page, time_ns, RECORD_PAYLOAD_SIZE(sizeof(struct block_record)));

	if (slot) {
		struct block_record *record = (struct block_record *)(slot + 2);

		slot[1] = request_id(address);
		record->queued_ns = made_ns && made_ns < time_ns ? time_ns - made_ns : 0;
		record->tid = claim->tid;
		record->size_bytes = FIELD(request, __data_len);
		record->operation = operation;
		record->is_again = claim->is_issued;
		bpf_core_read(record->disk, sizeof(record->disk), &disk->disk_name);
		ring_commit(slot, RECORD_HEAD(time_ns, EVENT_BLOCK_ISSUE, 1, sizeof(*record)));
	}
	unpin();
	claim->is_issued = true;
	return 0;
}

/* It also fires for a part of a request, and once more at the end of a write that is flushed. */
SEC("raw_tp")
int BPF_PROG(on_block_done, const void *address, __u8 error, __u32 size_bytes)
{
	const void *key = address;
	struct claim *claim = bpf_map_lookup_elem(&claims, &key);
	struct cpu_page *page = this_page();

	if (!page || !claim || size_bytes < FIELD(TYPED(struct request, address), __data_len))
		return 0;
	if (claim->is_issued)
		emit_pinned(page, EVENT_BLOCK_DONE, error != 0, request_id(address), 0);
	claim->is_open = claim->is_issued = false;
	return 0;
}
