/*
 * An LSM policy for file_open: it refuses the files whose inode numbers are in a deny list.
 * docs/prog.md uses it to find a slow loop. Compile it with -DFIXED for the version without one.
 */
#include <linux/bpf.h>
#include <linux/errno.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

enum { DENY_SLOTS = 16, DIGEST_ROUNDS = 256 };

struct inode {
	unsigned long i_ino;
} __attribute__((preserve_access_index));

struct file {
	struct inode *f_inode;
} __attribute__((preserve_access_index));

/* Inode numbers. A slot that holds 0 is free. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, DENY_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} denied SEC(".maps");

/* The users that the policy does not apply to. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 64);
	__type(key, __u32);
	__type(value, __u8);
} exempt SEC(".maps");

/* Stands for the latest refused file in an audit log. */
__u64 last_digest;

struct search {
	__u64 inode;
	__u64 digest;
	int is_denied;
};

static __noinline __u64 digest(__u64 value)
{
#pragma clang loop unroll(disable)
	for (int round = 0; round < DIGEST_ROUNDS; round++)
		value = (value ^ value >> 29) * 0x9e3779b1 % 0x7fffffff;
	return value;
}

static long check_slot(__u32 slot, struct search *search)
{
	__u64 *inode = bpf_map_lookup_elem(&denied, &slot);

#ifndef FIXED
	search->digest = digest(search->inode);
#endif
	search->is_denied = inode && *inode && *inode == search->inode;
	return search->is_denied;
}

SEC("lsm/file_open")
int BPF_PROG(check_deny_list, struct file *file)
{
	struct search search = {.inode = file->f_inode->i_ino};

	bpf_loop(DENY_SLOTS, check_slot, &search, 0);
	if (!search.is_denied)
		return 0;
#ifdef FIXED
	search.digest = digest(search.inode);
#endif
	last_digest = search.digest;
	return -EPERM;
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__array(values, int(void *));
} stages SEC(".maps") = {.values = {(void *)check_deny_list}};

SEC("lsm/file_open")
int BPF_PROG(check_open, struct file *file)
{
	__u32 user = bpf_get_current_uid_gid();

	if (!bpf_map_lookup_elem(&exempt, &user))
		bpf_tail_call(ctx, &stages, 0);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
