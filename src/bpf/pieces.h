/* Adds pieces of a thread's memory and of its table of files to the draft. */
#pragma once

#include "bpf/calls.h"
#include "bpf/draft.h"

enum { PIECE_HEADER_BYTES = 8, LEAST_PIECE_BYTES = 64, FIRST_ADDRESS = 4096 };
enum { AT_FDCWD = -100, MAX_PATH_STEPS = 48, MAX_NAME_BYTES = 256 };

/* How large the next piece can be; 0 if the draft is full. */
static __always_inline __u64 piece_room(const struct draft *draft)
{
	if (draft->used_bytes > DRAFT_BYTES - LEAST_PIECE_BYTES)
		return 0;
	return DRAFT_BYTES - PIECE_HEADER_BYTES - draft->used_bytes;
}

static __always_inline __u8 *next_piece(struct draft *draft)
{
	return draft->bytes + bounded(draft->used_bytes) + PIECE_HEADER_BYTES;
}

static __always_inline void close_piece(struct draft *draft, enum piece_kind kind, __u64 key,
					__u64 size_bytes)
{
	__u8 *piece = next_piece(draft);

	((__u64 *)piece)[-1] = PIECE_HEADER(kind, size_bytes, key);
	*(__u64 *)(piece + bounded(size_bytes)) = 0; /* the padding would show an older draft */
	draft->used_bytes += PIECE_HEADER_BYTES + PIECE_PADDED(size_bytes);
}

/* Returns whether it made a copy. */
GLOBAL_FUNCTION copy_memory(__u64 address, __u64 size_bytes)
{
	struct draft *draft = this_draft();

	if (!draft || address < FIRST_ADDRESS)
		return false;
	size_bytes = bounded(least(size_bytes, piece_room(draft)));
	if (!size_bytes)
		return false;
	if (bpf_probe_read_user(next_piece(draft), size_bytes, (void *)address)) {
		draft->has_missed = true;
		return false;
	}
	close_piece(draft, PIECE_MEMORY, address, size_bytes);
	return true;
}

GLOBAL_FUNCTION copy_string(__u64 address, __u64 limit_bytes)
{
	struct draft *draft = this_draft();

	if (!draft || address < FIRST_ADDRESS)
		return 0;
	/* The helper always writes a NUL, so only one that comes early is the string's own. */
	__u64 room = bounded(least(limit_bytes + 2, piece_room(draft)));
	long length = user_string(next_piece(draft), room, address);

	if (length > 0)
		close_piece(draft, PIECE_STRING, address, length - ((__u64)length == room));
	draft->has_missed |= length < 0;
	return 0;
}

/* Where a walk from a file up to the root stands. */
struct walk {
	const void *dentry;
	const void *mount;
	__u64 size_bytes; /* of the piece so far */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk);
} walks SEC(".maps");

static __always_inline bool add_name(struct draft *draft, struct walk *walk,
				     const struct dentry *dentry)
{
	if (walk->size_bytes + MAX_NAME_BYTES > piece_room(draft))
		return false;
	long length = bpf_probe_read_kernel_str(next_piece(draft) + bounded(walk->size_bytes),
						MAX_NAME_BYTES, FIELD(dentry, d_name.name));

	walk->size_bytes += length > 0 ? length : 0;
	return length > 0;
}

/* Returns false if it gave up short of the root. The state is in a map to spare the verifier. */
static __always_inline bool walk_to_root(struct draft *draft, struct walk *walk)
{
	for (int step = 0; step < MAX_PATH_STEPS; step++) {
		const struct dentry *dentry = TYPED(struct dentry, walk->dentry);
		const struct mount *mount = TYPED(struct mount, walk->mount);

		if (walk->dentry == FIELD(mount, mnt.mnt_root)) {
			if (walk->mount == FIELD(mount, mnt_parent))
				return true;
			walk->dentry = FIELD(mount, mnt_mountpoint);
			walk->mount = FIELD(mount, mnt_parent);
			continue;
		}
		if (walk->dentry == FIELD(dentry, d_parent))
			return true;
		if (!add_name(draft, walk, dentry))
			return false;
		walk->dentry = FIELD(dentry, d_parent);
	}
	return false;
}

static __always_inline bool find_path(__u32 fd, struct path *path)
{
	struct task_struct *task = current_task();
	const struct file *file = file_of(task, fd);
	const struct fs_struct *fs = READ(task, fs);

	if (fd == (__u32)AT_FDCWD)
		return bpf_core_read(path, sizeof(*path), &fs->pwd) == 0;
	return file && bpf_core_read(path, sizeof(*path), &file->f_path) == 0;
}

GLOBAL_FUNCTION copy_file(__u32 fd)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &(__u32){0});
	struct draft *draft = this_draft();
	struct path path;

	if (!walk || !draft || !piece_room(draft) || !find_path(fd, &path))
		return 0;
	struct file_piece *piece = (void *)next_piece(draft);
	const struct dentry *dentry = TYPED(struct dentry, path.dentry);
	const struct dentry_operations *operations = FIELD(dentry, d_op);

	walk->dentry = path.dentry;
	walk->mount = (void *)path.mnt - bpf_core_field_offset(struct mount, mnt);
	walk->size_bytes = sizeof(*piece);
	*piece = (struct file_piece){0};
	if (operations && FIELD(operations, d_dname)) {
		const struct inode *inode = FIELD(dentry, d_inode);
		const struct super_block *file_system = FIELD(dentry, d_sb);

		piece->flags = FILE_IS_PATHLESS;
		piece->inode = FIELD(inode, i_ino);
		piece->magic = FIELD(file_system, s_magic);
		add_name(draft, walk, dentry);
	} else {
		if (!BPF_CORE_READ(dentry, d_hash.pprev) && walk->dentry != FIELD(dentry, d_parent))
			piece->flags = FILE_IS_DELETED;
		if (!walk_to_root(draft, walk))
			piece->flags |= FILE_IS_CUT;
	}
	close_piece(draft, PIECE_FILE, fd, walk->size_bytes);
	return 0;
}
