/* What the kernel side copies of a syscall's arguments, and the form that the copies take. */
#pragma once

#include "bpf/shared.h"

enum {
	CALL_ARGS = 6,
	/* Where a value comes from: an argument's index, or one of these. */
	FROM_RESULT = CALL_ARGS,
	FROM_NOWHERE,

	MAX_PATH_BYTES = 4096,
	USUAL_STRING_BYTES = 32,
	MAX_STRING_BYTES = 1024, /* the most that --string-limit can be */
	MAX_ARRAY_ITEMS = 32,
	MAX_FOLLOWED_ITEMS = 8, /* the items of an array whose buffer or file is copied too */
	MAX_SOCKADDR_BYTES = 128,
};

/*
 * The copies are pieces of the process's memory and of its table of files. A piece is a 64-bit
 * header and then its bytes, padded to a multiple of 8.
 */
enum piece_kind {
	PIECE_MEMORY, /* the key is its address */
	PIECE_STRING, /* the same; it is whole if it ends with a NUL */
	PIECE_FILE,   /* the key is a descriptor; a struct file_piece */
};

#define PIECE_KEY_MASK ((1ULL << 48) - 1)
#define PIECE_HEADER(kind, size_bytes, key)                                                        \
	((__u64)(kind) << 62 | (__u64)(size_bytes) << 48 | (PIECE_KEY_MASK & (key)))
#define PIECE_KIND(header) ((header) >> 62)
#define PIECE_BYTES(header) ((header) >> 48 & 0x3fff)
#define PIECE_PADDED(size_bytes) (((size_bytes) + 7) & ~7ULL)

enum file_piece_flag {
	FILE_IS_DELETED = 1,
	FILE_IS_CUT = 2,      /* the outer folders are missing */
	FILE_IS_PATHLESS = 4, /* a pipe, a socket or the like: one name, which may be empty */
};

/* It is followed by the names on the file's path, innermost first, each ended by a NUL. */
struct file_piece {
	__u64 inode;
	__u32 magic; /* of its file system */
	__u32 flags;
};

enum copy_op {
	COPY_END,
	COPY_MEMORY,  /* count items */
	COPY_BITS,    /* count bits */
	COPY_SIZED,   /* as many bytes as the int that count points to says */
	COPY_STRING,  /* up to a NUL */
	COPY_STRINGS, /* pointers up to a NULL, and their strings */
	COPY_FILE,    /* the file behind a descriptor */
	COPY_FILES,   /* the files behind count items that each begin with a descriptor */
	COPY_IOVEC,   /* count iovecs, and the start of their buffers */
	COPY_MSGHDR,  /* a msghdr, its address and its iovecs */
};

struct copy_step {
	__u8 op;
	__u8 value_from;
	__u8 count_from; /* with FROM_NOWHERE, the count is as many as fit in the limit */
	__u8 item_bytes;
	__u32 limit_bytes;
};

enum { MAX_COPY_STEPS = 6, MAX_CALL_FORMS = 16, MAX_COPY_PLANS = 512 };

/* One form of a call. The first whose selector matches is used, and the last always matches. */
struct copy_plan {
	__u32 selector_from;
	__u32 selector_mask;
	__u32 selector_value;
	__u32 arg_count;
	struct copy_step at_entry[MAX_COPY_STEPS];
	struct copy_step at_exit[MAX_COPY_STEPS]; /* only if the call succeeded */
};

/* By syscall id, the index of the call's first plan; 0 for a call that is not recorded. */
struct plan_index {
	__u16 first[SYSCALL_IDS];
};

/* The payload of EVENT_ARGS_ENTER. Its pieces follow. */
struct entry_record {
	__u64 args[CALL_ARGS];
};

/* The payload of EVENT_ARGS_EXIT. Its pieces follow. */
struct exit_record {
	__u64 syscall_id;
};

enum exec_flag {
	EXEC_IS_CUT = 1,    /* there are more arguments, or more of the last one */
	EXEC_IS_SCRIPT = 2, /* the kernel has put the interpreter's words in place of the first */
};

/* The payload of EVENT_EXEC_ARGS. The path and the arguments follow, each ended by a NUL. */
struct exec_record {
	__u32 parent_pid;
	__u32 flags;
	__s32 folder_fd; /* what a relative path starts from, or a negative number */
};
