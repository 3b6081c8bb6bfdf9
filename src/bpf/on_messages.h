/* Copies what threads read from and write to stream sockets, as their syscalls return. */
#pragma once

#include "bpf/copy_bytes.h"
#include "bpf/on_tls.h"
#include "bpf/socket_watch.h"

const volatile struct message_config message_config SEC(".rodata.messages");

enum { MSG_OOB = 0x1, MSG_TRUNC = 0x20 };

/* In cpu_page.call_socket. Ids are odd. */
enum { SOCKET_NOT_KNOWN = 0, SOCKET_IS_NONE = 2 };

struct transfer {
	__u64 socket_id;
	__u64 address; /* of the buffer, the iovecs or the msghdr */
	__u32 flags;   /* MSG_* */
	__u8 form;     /* enum transfer_form */
	bool is_write;
	bool is_compat;
};

/* Spares the exit a second walk through the table of files, unless the thread leaves its CPU. */
static __always_inline void enter_transfer(struct cpu_page *page, const struct call *call)
{
	if (records(EVENTS_MESSAGES))
		page->call_socket = call->sock ? call->b : SOCKET_IS_NONE;
}

GLOBAL_FUNCTION is_socket_fd(__u32 fd)
{
	return describe_fd(current_task(), fd).sock != NULL;
}

/* A 32-bit C library's way to the socket calls. Returns the descriptor. */
static __always_inline __u32 read_socketcall(__u32 number, __u64 address, struct transfer *transfer)
{
	enum { SEND = 9, RECV, SENDTO, RECVFROM, SENDMSG = 16, RECVMSG };
	enum { RECVMMSG = 19, SENDMMSG };
	const __u32 writes = 1 << SEND | 1 << SENDTO | 1 << SENDMSG | 1 << SENDMMSG;
	const __u32 reads = 1 << RECV | 1 << RECVFROM | 1 << RECVMSG | 1 << RECVMMSG;
	bool is_message = number >> 1 == SENDMSG >> 1;
	__u32 words[4] = {0};

	if (!((writes | reads) >> (number & 31) & 1) ||
	    bpf_probe_read_user(words, is_message ? 12 : 16, (const void *)address))
		return -1;
	transfer->form = number >= RECVMMSG ? FORM_MESSAGES
			 : is_message	    ? FORM_MESSAGE
					    : FORM_BUFFER;
	transfer->is_write = writes >> (number & 31) & 1;
	transfer->address = words[1];
	transfer->flags = is_message ? words[2] : words[3];
	return words[0];
}

static __always_inline __u8 form_of(__u64 id)
{
	asm volatile("" : "+r"(id));
	return message_config.forms[id & (SYSCALL_IDS - 1)];
}

static __always_inline __u64 socket_of_fd(struct task_struct *task, __u32 fd)
{
	struct call call = describe_fd(task, fd);

	return call.sock ? call.b : SOCKET_IS_NONE;
}

static __always_inline void read_transfer(struct task_struct *task, __u64 known_socket,
					  struct transfer *transfer)
{
	const struct pt_regs *regs = user_regs(task);
	__u32 id = syscall_id(syscall_number(regs), is_compat(task));
	__u32 fd = argument(regs, id, 0);

	*transfer = (struct transfer){.socket_id = known_socket,
				      .address = argument(regs, id, 1),
				      .form = form_of(id),
				      .is_write = role_of(id) == ROLE_WRITE,
				      .is_compat = id & SYSCALL_COMPAT};
	if (transfer->form == FORM_MESSAGE) {
		transfer->flags = argument(regs, id, 2);
	} else if (transfer->form == FORM_FLAGGED_BUFFER || transfer->form == FORM_MESSAGES) {
		transfer->flags = argument(regs, id, 3);
	} else if (transfer->form == FORM_SOCKETCALL) {
		fd = read_socketcall(fd, transfer->address, transfer);
		transfer->socket_id = SOCKET_NOT_KNOWN;
	} else if (transfer->form == FORM_SPLICE) {
		/* One end is a pipe, so at most one is a socket. */
		transfer->is_write = !is_socket_fd(fd);
		fd = transfer->is_write ? argument(regs, id, 2) : fd;
		transfer->socket_id = SOCKET_NOT_KNOWN;
	}
	if (transfer->socket_id == SOCKET_NOT_KNOWN)
		transfer->socket_id = socket_of_fd(task, fd);
}

/* A struct msghdr has its iovecs in its third word. */
static __always_inline __u64 iovecs_of(__u64 message, bool is_compat)
{
	__u64 word_bytes = is_compat ? 4 : 8;
	__u64 address = 0;

	bpf_probe_read_user(&address, word_bytes, (const void *)(message + 2 * word_bytes));
	return address;
}

/*
 * how has the form, whether the call is a 32-bit one from bit 8, and the limit from bit 32. first
 * and second are the words of the struct raw_call.
 */
GLOBAL_FUNCTION emit_transfer(__u64 key, __u64 first, __u64 second, __u64 address, __u64 how)
{
	struct raw_call call = {.words = {first, second}};
	bool is_compat = how >> 8 & 1;
	__u8 form = how;

	if (form == FORM_VECTOR || form == FORM_MESSAGE)
		copy_vector(key, PAIR(call.result, HIGH(how)),
			    form == FORM_MESSAGE ? iovecs_of(address, is_compat) : address,
			    is_compat);
	emit_call(key, &call, form == FORM_BUFFER || form == FORM_FLAGGED_BUFFER ? address : 0,
		  HIGH(how));
	return 0;
}

/* Returns whether it has made the event for the call's result. */
GLOBAL_FUNCTION copy_transfer(long result, __u32 is_light)
{
	struct cpu_page *page = this_page();
	struct transfer transfer;

	if (!page)
		return false;
	read_transfer(current_task(), page->call_socket, &transfer);
	struct watch *watch = bpf_map_lookup_elem(&watches, &(__u64){transfer.socket_id});

	if (!watch || !(watch->flags & SOCKET_STREAM) || transfer.form == FORM_NONE ||
	    watch->copying.extent == EXTENT_NOTHING)
		return false;
	/* A write that failed is told too, as reads may be waiting for it. */
	if (!transfer.is_write &&
	    (result < 0 || transfer.flags & (MSG_PEEK | MSG_ERRQUEUE | MSG_OOB)))
		return false;
	struct raw_call call = {
		.result = result,
		.inode = watch->inode,
		.number = transfer.is_write ? ++watch->copying.writes : ++watch->copying.reads,
		.writes_begun = watch->copying.writes_begun,
		.socket_flags = watch->flags,
		.extent = watch->copying.extent,
		.is_length_unknown = transfer.form == FORM_MESSAGES && result > 0,
		.is_light = is_light,
	};

	/* On TCP, MSG_TRUNC throws the bytes away. */
	if (result <= 0 || call.extent == EXTENT_LENGTH ||
	    (!transfer.is_write && transfer.flags & MSG_TRUNC))
		transfer.form = FORM_HIDDEN;
	__u64 key = transfer.socket_id | (transfer.is_write ? RAW_IS_WRITE : 0);

	emit_transfer(key, call.words[0], call.words[1], transfer.address,
		      PAIR(transfer.form | transfer.is_compat << 8, copy_limit(page, call.extent)));
	if (records(EVENTS_TLS) && result > 0)
		emit_socket_caller(key);
	return true;
}

/* It costs other calls one look at a table. Returns what copy_transfer() does. */
static __always_inline bool exit_transfer(const struct cpu_page *page, const struct pt_regs *regs,
					  long result)
{
	if (!records(EVENTS_MESSAGES))
		return false;
	__u64 number = syscall_number(regs);

	asm volatile("" : "+r"(number));
	__u8 form = message_config.looks_at_exit[number & (SYSCALL_COMPAT - 1)];

	return form && (page->call_socket != SOCKET_IS_NONE || form >= FORM_SPLICE) &&
	       copy_transfer(result, false);
}

/* The collector runs this, with a socket's id, its inode and an enum copy_extent. */
SEC("raw_tp")
int BPF_PROG(limit_copying, __u64 id, __u32 inode, __u8 extent)
{
	struct watch *watch = bpf_map_lookup_elem(&watches, &id);

	if (watch && watch->inode == inode)
		watch->copying.extent = extent;
	return 0;
}
