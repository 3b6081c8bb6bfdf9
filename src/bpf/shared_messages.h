/*
 * The copies of what programs read and write, from which record/collectors/messages.c takes the
 * names of requests. They never leave the live source, so all this is free to change.
 */
#pragma once

#include "bpf/shared.h"

enum {
	/* The most in one record, and what is copied of a call whose later bytes tell little. */
	COPY_START_BYTES = 4096,
	COPY_MOST_BYTES = 16 * COPY_START_BYTES,
	COPY_LEAST_BYTES = 256, /* while the ring is filling up */
	COPY_TAIL_BYTES = 64,	/* the end of a call is copied too */
};

/* How much the collector wants of a socket's calls. It only ever asks for less. */
enum copy_extent { EXTENT_WHOLE, EXTENT_START, EXTENT_LENGTH, EXTENT_NOTHING };

/* The a of both events is a socket id, or a TLS library's connection, with these added. */
#define RAW_IS_WRITE (1ULL << 63)
#define RAW_IS_DECRYPTED (1ULL << 62)
#define RAW_ID(a) ((a) & (RAW_IS_DECRYPTED - 1))

/* EVENT_RAW_BYTES: a part of the call that the next EVENT_RAW_CALL ends. The bytes follow. */
struct raw_bytes {
	__u64 offset;
};

/* EVENT_RAW_CALL, which stands for a syscall's EVENT_SYSCALL_EXIT. A short call's bytes follow. */
struct raw_call {
	union {
		struct {
			__s32 result;
			__u32 inode;	    /* tells the socket from a later one with its id */
			__u16 number;	    /* counts its calls in this direction, to show a loss */
			__u16 writes_begun; /* the number that the latest write has, or will have */
			__u8 socket_flags;  /* enum socket_flag */
			__u8 extent;	    /* enum copy_extent */
			__u8 is_length_unknown; /* the result is not a count of bytes */
			__u8 is_light;		/* it stands for an EVENT_CALL_RESULT instead */
		};
		__u64 words[2];
	};
};

/* Where a syscall has the bytes that it moved. */
enum transfer_form {
	FORM_NONE,
	FORM_BUFFER,	     /* read and write */
	FORM_FLAGGED_BUFFER, /* recvfrom and sendto */
	FORM_VECTOR,
	FORM_MESSAGE,
	FORM_MESSAGES,
	FORM_HIDDEN, /* sendfile */
	/* From here on, the first argument need not be the socket. */
	FORM_SPLICE,
	FORM_SOCKETCALL,
};

struct message_config {
	__u8 forms[SYSCALL_IDS];	    /* enum transfer_form */
	__u8 looks_at_exit[SYSCALL_COMPAT]; /* by number, the greater form of the two tables' */
};
