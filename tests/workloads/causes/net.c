/* An echo server with one event loop, and its clients, on loopback. */
#include <arpa/inet.h>
#include <linux/filter.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "causes.h"

static struct sockaddr_in address = {.sin_family = AF_INET};
static int listener;
static void (*handle)(long request);

static void watch(int poller, int fd)
{
	must(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}));
}

static void serve(long number)
{
	int poller = epoll_create1(0);
	struct epoll_event event;
	char message[16];

	watch(poller, listener);
	for (long request = 1; epoll_wait(poller, &event, 1, -1) == 1;) {
		int fd = event.data.fd;

		if (fd == listener) {
			watch(poller, (int)must(accept(listener, NULL, NULL)));
		} else if (read(fd, message, sizeof(message)) > 0) {
			if (handle)
				handle(request++);
			must(write(fd, message, sizeof(message)));
		} else {
			close(fd);
		}
	}
}

static void start_server(void (*handler)(long))
{
	handle = handler;
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	must(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	must(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}));
	must(listen(listener, 64));
	start_threads(1, serve);
}

static int dial(void)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	must(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

static void call(int fd)
{
	char message[16] = "";

	must(write(fd, message, sizeof(message)));
	must(read(fd, message, sizeof(message)));
	nap(MS);
}

/* However slow the machine, it makes enough requests for the rare ones to come up. */
static void keep_calling(long number)
{
	for (int fd = dial(), calls = 0; is_playing() || calls < 60; calls++)
		call(fd);
}

static void play_redial(void)
{
	start_server(NULL);
	for (int fd = dial(), calls = 0; is_playing() || calls < 150; calls++) {
		call(fd);
		if (is_sick) {
			close(fd);
			fd = dial();
		}
	}
}

/* The receiver's socket drops everything for a while. */
static void play_losses(void)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog filter = {1, &drop};

	start_server(NULL);
	int fd = dial();

	call(fd);
	if (is_sick)
		must(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)));
	must(write(fd, "?", 1));
	nap(300 * MS);
	setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &fd, sizeof(fd));
	nap_to_the_end();
}

static void serve_clients(void (*handler)(long), int clients)
{
	start_server(handler);
	start_threads(clients - 1, keep_calling);
	keep_calling(0);
}

static void doze(long request)
{
	if (is_sick)
		nap(5 * MS);
}

static void play_loop_sleep(void)
{
	serve_clients(doze, 3);
}

static void crunch(long request)
{
	compute(is_sick && request % 50 == 0 ? 50 * MS : 20 * US);
}

static void play_loop_burst(void)
{
	serve_clients(crunch, 3);
}

/* In all, the steady computing costs several times what the stalls do. */
static void stall_rarely(long request)
{
	compute(MS);
	if (is_sick && request % 100 == 50)
		nap(40 * MS);
}

static void play_rare_stall(void)
{
	serve_clients(stall_rarely, 1);
}

const struct scene net_scenes[] = {
	{"redial", play_redial},	 {"losses", play_losses},
	{"loop_sleep", play_loop_sleep}, {"loop_burst", play_loop_burst},
	{"rare_stall", play_rare_stall}, {0},
};
