/*
 * Programs that user space runs over every thread, or every open file, and whose output it reads.
 * They are iterators. The LEGACY build has none, and is run once for each step instead.
 *
 *   TASK_LISTER(name)(listing_t *listing, struct task_struct *task) { ... }
 *   FILE_LISTER(name)(listing_t *listing, struct task_struct *task, struct file *file) { ... }
 */
#pragma once

#include "bpf/access.h"

#ifdef LEGACY

typedef struct listing_state listing_t;

enum { MAX_TREE_LEVELS = 6, TREE_TAG_MASK = 3, TREE_NODE_TAG = 2, SLOTS_PER_STEP = 64 };

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, listing_t);
} listings SEC(".maps");

static __always_inline listing_t *the_listing(void)
{
	return bpf_map_lookup_elem(&listings, &(__u32){0});
}

/* Once for each step. */
static __always_inline void listing_write(listing_t *listing, const void *data, __u64 size_bytes)
{
	if (size_bytes > sizeof(listing->bytes))
		return;
	bpf_probe_read_kernel(listing->bytes, size_bytes, data);
	listing->size_bytes = size_bytes;
}

static __always_inline __u64 listing_number(const listing_t *listing)
{
	return listing->steps;
}

/* Looks up next_tid in the PID namespace's radix tree, and moves it past the slot that it is in. */
GLOBAL_FUNCTION take_next_tid(void)
{
	listing_t *listing = the_listing();
	const struct pid_namespace *namespace = self.pid_namespace;
	__u64 entry = (__u64)READ(namespace, idr.idr_rt.xa_head);
	__u64 shift = 0;

	if (!listing)
		return 0;
	for (int level = 0; level < MAX_TREE_LEVELS && (entry & TREE_TAG_MASK) == TREE_NODE_TAG;
	     level++) {
		const struct xa_node *node = (const void *)(entry - TREE_NODE_TAG);
		__u64 slots = bpf_core_field_size(node->slots) / sizeof(void *);

		shift = READ(node, shift);
		if (!level)
			listing->is_done = listing->next_tid >> shift >= slots;
		entry = read_word((const __u64 *)&node->slots +
				  (listing->next_tid >> shift & (slots - 1)));
	}
	const void *link = READ((const struct pid *)entry, tasks[0].first);

	listing->next_tid = ((listing->next_tid >> shift) + 1) << shift;
	listing->task = link && !listing->is_done
				? (__u64)link - bpf_core_field_offset(struct task_struct, pid_links)
				: 0;
	return 0;
}

/* NULL if this step came to no thread. A thread lasts only for the step that found it. */
static __always_inline struct task_struct *next_task(listing_t *listing)
{
	listing->size_bytes = 0;
	listing->steps++;
#pragma nounroll
	for (int slot = 0; slot < SLOTS_PER_STEP; slot++) {
		take_next_tid();
		if (listing->task || listing->is_done)
			break;
	}
	return (struct task_struct *)listing->task;
}

/* If the thread has more descriptors than this step came to, the next step finds it again. */
static __always_inline struct file *next_file(listing_t *listing, struct task_struct *task)
{
	const struct files_struct *files = READ(task, files);
	const struct fdtable *table = READ(files, fdt);
	const __u64 *slots = (const __u64 *)READ(table, fd);
	__u64 count = READ(table, max_fds);
	__u64 file = 0;

	if (task != READ(task, group_leader) && files == READ(task, group_leader, files))
		count = 0;
	if (listing->fd_tid != listing->next_tid)
		listing->next_fd = 0;
	listing->fd_tid = listing->next_tid;
#pragma nounroll
	for (int slot = 0; slot < SLOTS_PER_STEP && !file && listing->next_fd < count; slot++)
		file = read_word(slots + listing->next_fd++);
	listing->next_tid -= listing->next_fd < count;
	return (struct file *)file;
}

#define TASK_LISTER(name)                                                                          \
	static __always_inline void name##_step(listing_t *, struct task_struct *);                \
	SEC("raw_tp") int name(void *arguments)                                                    \
	{                                                                                          \
		listing_t *listing = the_listing();                                                \
		struct task_struct *task = listing ? next_task(listing) : NULL;                    \
                                                                                                   \
		if (task)                                                                          \
			name##_step(listing, task);                                                \
		return 0;                                                                          \
	}                                                                                          \
	static __always_inline void name##_step

#define FILE_LISTER(name)                                                                          \
	static __always_inline void name##_file(listing_t *, struct task_struct *, struct file *); \
	TASK_LISTER(name)(listing_t * listing, struct task_struct * task)                          \
	{                                                                                          \
		struct file *file = next_file(listing, task);                                      \
                                                                                                   \
		if (file)                                                                          \
			name##_file(listing, task, file);                                          \
	}                                                                                          \
	static __always_inline void name##_file

#else

/* CO-RE would look for a typedef of this name in the kernel. */
#define listing_t struct bpf_iter_meta

static __always_inline void listing_write(listing_t *listing, const void *data, __u64 size_bytes)
{
	bpf_seq_write(listing->seq, data, size_bytes);
}

/* A step whose output did not fit in the reader's buffer is made again, with the same number. */
static __always_inline __u64 listing_number(const listing_t *listing)
{
	return listing->seq_num;
}

#define TASK_LISTER(name)                                                                          \
	static __always_inline void name##_step(listing_t *, struct task_struct *);                \
	SEC("iter/task") int name(struct bpf_iter__task *iterator)                                 \
	{                                                                                          \
		struct task_struct *task = iterator->task;                                         \
                                                                                                   \
		if (task)                                                                          \
			name##_step(iterator->meta, task);                                         \
		return 0;                                                                          \
	}                                                                                          \
	static __always_inline void name##_step

#define FILE_LISTER(name)                                                                          \
	static __always_inline void name##_file(listing_t *, struct task_struct *, struct file *); \
	SEC("iter/task_file") int name(struct bpf_iter__task_file *iterator)                       \
	{                                                                                          \
		struct task_struct *task = iterator->task;                                         \
		struct file *file = iterator->file;                                                \
                                                                                                   \
		if (task && file)                                                                  \
			name##_file(iterator->meta, task, file);                                   \
		return 0;                                                                          \
	}                                                                                          \
	static __always_inline void name##_file

#endif
