/*
 * ring.h's two steps for kernels whose atomic add returns nothing, so that a writer cannot claim
 * room by itself. A record is put together after the CPU's page, and sent to a ring buffer of the
 * kernel's. The page's head and tail count that buffer's bytes.
 */
#pragma once

/* One for each CPU. The loader makes them. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_RINGBUF);
			__uint(max_entries, 4096);
		});
} kernel_rings SEC(".maps");

/* An interrupt leaves the count of staged records as it found it. */
static __always_inline __u64 *ring_take(struct cpu_page *page, __u64 size_bytes)
{
	volatile __u32 *count = &page->staged_records;
	__u64 index = (*count)++;

	asm volatile("" : "+r"(index)::"memory");
	struct staged_record *staged =
		(struct staged_record *)(page + 1) + (index & (MAX_STAGED_RECORDS - 1));

	staged->size_bytes = size_bytes;
	count_up(&page->head, size_bytes + BPF_RINGBUF_HDR_SZ);
	return staged->words;
}

static __noinline void ring_commit(__u64 *record, __u64 head)
{
	__u32 cpu = bpf_get_smp_processor_id();
	void *ring = bpf_map_lookup_elem(&kernel_rings, &cpu);
	struct cpu_page *page = page_of(cpu);
	__u64 size_bytes = record[-1];

	if (!page || size_bytes > RECORD_MAX_BYTES)
		return;
	*record = head;
	/* There is always room, but a non-maskable interrupt may find the buffer locked. */
	if (!ring || bpf_ringbuf_output(ring, record, size_bytes, BPF_RB_NO_WAKEUP) != 0) {
		count_up(&page->head, -(size_bytes + BPF_RINGBUF_HDR_SZ));
		count_up(&page->failed_allocations, 1);
	}
	(*(volatile __u32 *)&page->staged_records)--;
}
