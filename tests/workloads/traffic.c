/*
 * Socket traffic whose sizes and delays are known. Each argument names a scene, and each end of a
 * connection prints what it did as a line of JSON.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/tcp.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) check((long)(call), #call)

enum { ROUNDS = 5, PIECE = 100, MESSAGES = 40, SLOW_US = 20000 };

/* Calls are counted whether or not they move anything. */
static struct {
	long reads, writes, rx_bytes, tx_bytes, eagains;
	long long least_unread_ns, most_unread_ns, least_life_ns;
} done;

/* Once a side has shut down, the other can end the connection at any moment. */
static long long shutdown_ns;
static char buffer[1 << 20];
static const char *scene;

static long check(long result, const char *what)
{
	if (result >= 0)
		return result;
	perror(what);
	exit(1);
}

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long count(long result, long *calls, long *size_bytes)
{
	++*calls;
	if (result < 0 && errno == EAGAIN)
		done.eagains++;
	else
		*size_bytes += CHECK(result);
	return result;
}

#define GOT(call) count(call, &done.reads, &done.rx_bytes)
#define SENT(call) count(call, &done.writes, &done.tx_bytes)

static int port_of(int fd)
{
	struct sockaddr_in6 address = {0};

	CHECK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}));
	return address.sin6_family == AF_UNIX ? 0 : ntohs(address.sin6_port);
}

static void tell(const char *side, int fd)
{
	printf("{\"scene\": \"%s\", \"side\": \"%s\", \"pid\": %d, \"lport\": %d, \"reads\": %ld, "
	       "\"writes\": %ld, \"rx_bytes\": %ld, \"tx_bytes\": %ld, \"eagains\": %ld, "
	       "\"least_unread_ns\": %lld, \"most_unread_ns\": %lld, \"least_life_ns\": %lld}\n",
	       scene, side, getpid(), port_of(fd), done.reads, done.writes, done.rx_bytes,
	       done.tx_bytes, done.eagains, done.least_unread_ns, done.most_unread_ns,
	       done.least_life_ns);
	fflush(stdout);
}

static void await(int fd)
{
	CHECK(poll(&(struct pollfd){fd, POLLIN}, 1, -1));
}

static void send_stamp(int fd)
{
	long long stamp_ns = now_ns();

	SENT(write(fd, &stamp_ns, sizeof(stamp_ns)));
}

/* It arrived after it was sent, and before poll returned. */
static void take_stamp(int fd, useconds_t delay_us)
{
	long long stamp_ns;

	await(fd);
	long long seen_ns = now_ns();

	if (delay_us)
		usleep(delay_us);
	done.least_unread_ns += now_ns() - seen_ns;
	GOT(read(fd, &stamp_ns, sizeof(stamp_ns)));
	done.most_unread_ns += now_ns() - stamp_ns;
}

/* The server begins, so that both ends have been used before anything arrives. */
static void slow_server(int fd)
{
	for (int round = 0; round < ROUNDS; round++) {
		send_stamp(fd);
		take_stamp(fd, SLOW_US);
	}
}

static void prompt_client(int fd)
{
	for (int round = 0; round < ROUNDS; round++) {
		take_stamp(fd, 0);
		send_stamp(fd);
	}
}

static long sum_messages(int result, const struct mmsghdr *messages)
{
	long total = 0;

	for (int i = 0; i < CHECK(result); i++)
		total += messages[i].msg_len;
	return total;
}

static struct iovec piece = {buffer, PIECE};

static struct mmsghdr *many_pieces(void)
{
	static struct mmsghdr messages[MESSAGES];

	for (int i = 0; i < MESSAGES; i++)
		messages[i].msg_hdr = (struct msghdr){.msg_iov = &piece, .msg_iovlen = 1};
	return messages;
}

static void write_every_way(int fd)
{
	struct mmsghdr *messages = many_pieces();
	int file = (int)CHECK(memfd_create("data", 0));
	int ends[2];

	CHECK(pipe(ends));
	CHECK(write(ends[1], buffer, PIECE));
	CHECK(pwrite(file, buffer, PIECE, 0));
	GOT(read(fd, buffer, 1));
	SENT(write(fd, buffer, PIECE));
	SENT(writev(fd, &piece, 1));
	SENT(send(fd, buffer, PIECE, 0));
	SENT(sendmsg(fd, &messages->msg_hdr, 0));
	SENT(sum_messages(sendmmsg(fd, messages, MESSAGES, 0), messages));
	SENT(sendfile(fd, file, NULL, PIECE));
	SENT(splice(ends[0], NULL, fd, NULL, PIECE, 0));
	/* A small buffer makes this a short write. */
	CHECK(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){1 << 14}, sizeof(int)));
	SENT(send(fd, buffer, sizeof(buffer), MSG_DONTWAIT));
}

static void read_every_way(int fd)
{
	struct mmsghdr *messages = many_pieces();
	int ends[2];

	CHECK(pipe(ends));
	GOT(recv(fd, buffer, PIECE, MSG_DONTWAIT));
	SENT(write(fd, buffer, 1));
	GOT(0 * CHECK(recv(fd, buffer, PIECE, MSG_PEEK)));
	GOT(0 * CHECK(recvmsg(fd, &messages->msg_hdr, MSG_PEEK)));
	GOT(read(fd, buffer, PIECE));
	GOT(readv(fd, &piece, 1));
	GOT(recv(fd, buffer, PIECE, 0));
	GOT(recvmsg(fd, &messages->msg_hdr, 0));
	GOT(sum_messages(recvmmsg(fd, messages, MESSAGES, 0, NULL), messages));
	GOT(splice(fd, NULL, ends[1], NULL, PIECE, 0));
	while (GOT(read(fd, buffer, sizeof(buffer)))) {
	}
}

/* Drops one in eight of the packets that carry data, until the sender has had enough. */
static void lose_packets(int fd)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, PIECE, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_RANDOM),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 7, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	struct sock_fprog filter = {sizeof(code) / sizeof(*code), code};

	CHECK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)));
	while (GOT(read(fd, buffer, sizeof(buffer)))) {
	}
}

static void send_until_lossy(int fd)
{
	struct tcp_info info = {0};

	while (info.tcpi_total_retrans < 40) {
		SENT(write(fd, buffer, 1 << 14));
		CHECK(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}));
	}
	shutdown_ns = now_ns();
	CHECK(shutdown(fd, SHUT_WR));
	GOT(read(fd, buffer, 1));
}

static const struct scene {
	const char *name;
	int family;
	int type;
	void (*server)(int fd);
	void (*client)(int fd);
} scenes[] = {
	{"slow-tcp", AF_INET, SOCK_STREAM, slow_server, prompt_client},
	{"slow-tcp6", AF_INET6, SOCK_STREAM, slow_server, prompt_client},
	{"slow-unix", AF_UNIX, SOCK_STREAM, slow_server, prompt_client},
	{"slow-udp", AF_INET, SOCK_DGRAM, slow_server, prompt_client},
	{"ways-tcp", AF_INET, SOCK_STREAM, read_every_way, write_every_way},
	{"ways-unix", AF_UNIX, SOCK_STREAM, read_every_way, write_every_way},
	{"lossy", AF_INET, SOCK_STREAM, lose_packets, send_until_lossy},
};

struct place {
	struct sockaddr_storage address;
	socklen_t size_bytes;
};

static int open_server(const struct scene *chosen, struct place *place)
{
	struct sockaddr *address = (struct sockaddr *)&place->address;
	int fd = (int)CHECK(socket(chosen->family, chosen->type, 0));

	*place = (struct place){{chosen->family}, sizeof(struct sockaddr_in6)};
	if (chosen->family == AF_INET)
		((struct sockaddr_in *)address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	else if (chosen->family == AF_INET6)
		((struct sockaddr_in6 *)address)->sin6_addr = in6addr_loopback;
	else
		memcpy(((struct sockaddr_un *)address)->sun_path, scene, strlen(scene));
	if (chosen->server == lose_packets)
		CHECK(setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &(int){1000}, sizeof(int)));
	CHECK(bind(fd, address, place->size_bytes));
	CHECK(getsockname(fd, address, &place->size_bytes));
	if (chosen->type == SOCK_STREAM)
		CHECK(listen(fd, 1));
	return fd;
}

static int take_client(const struct scene *chosen, int fd)
{
	struct place from = {.size_bytes = sizeof(from.address)};

	if (chosen->type == SOCK_STREAM)
		return (int)CHECK(accept(fd, NULL, NULL));
	GOT(recvfrom(fd, buffer, 1, 0, (struct sockaddr *)&from.address, &from.size_bytes));
	CHECK(connect(fd, (struct sockaddr *)&from.address, from.size_bytes));
	return fd;
}

static int reach_server(const struct scene *chosen, const struct place *place)
{
	int fd = (int)CHECK(socket(chosen->family, chosen->type, 0));

	CHECK(connect(fd, (const struct sockaddr *)&place->address, place->size_bytes));
	if (chosen->type == SOCK_DGRAM)
		SENT(write(fd, buffer, 1));
	return fd;
}

/* Each side is a process of its own, and not the one that made the listener. */
static void start_side(const struct scene *chosen, int listener, const struct place *place)
{
	const char *side = place ? "client" : "server";

	if (CHECK(fork()))
		return;
	prctl(PR_SET_NAME, side);
	int fd = place ? reach_server(chosen, place) : take_client(chosen, listener);
	long long start_ns = now_ns();

	(place ? chosen->client : chosen->server)(fd);
	done.least_life_ns = (shutdown_ns ? shutdown_ns : now_ns()) - start_ns;
	tell(side, fd);
	exit(0);
}

static void play(const struct scene *chosen)
{
	struct place place;
	int listener = open_server(chosen, &place);
	int status;

	start_side(chosen, listener, NULL);
	start_side(chosen, listener, &place);
	while (wait(&status) > 0)
		if (status)
			exit(1);
	close(listener);
	if (chosen->family == AF_UNIX)
		unlink(scene);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		scene = argv[i];
		for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++)
			if (strcmp(scenes[j].name, scene) == 0)
				play(&scenes[j]);
	}
	return 0;
}
