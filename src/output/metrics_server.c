#include "output/metrics_server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/library.h"
#include "base/mem.h"
#include "base/units.h"
#include "base/vec.h"
#include "output/prometheus.h"

/* It brings in TLS, too heavy to load at every start. */
#define LIBRARY "libmicrohttpd.so.12"
#define HTTP(server, name) LIBRARY_FUNCTION((server)->library, name)

enum { MAX_CLIENTS = 128, IDLE_CLIENT_S = 20, PATIENCE_S = 5 };

struct metrics_server {
	void *library;
	struct MHD_Daemon *daemon;
	int listener_fd;
	char *url;
	bool is_loopback;
	/* Those that have been silent longest come first. Only the daemon's thread uses it. */
	VEC(struct MHD_Connection *) clients;
	atomic_bool is_wanted;
	_Atomic uint64_t alive_ns; /* when the owner last looked */
	pthread_mutex_t lock;	   /* guards the rest */
	pthread_cond_t changed;
	char *page;
	size_t page_bytes;
	bool is_closing;
};

static int resolve(const char *address, struct addrinfo **found, struct error *err)
{
	const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
				       .ai_socktype = SOCK_STREAM};
	const char *colon = strrchr(address, ':');
	const char *port = colon ? colon + 1 : address;
	size_t length = colon ? (size_t)(colon - address) : 0;
	size_t bracket = length > 2 && *address == '[' && address[length - 1] == ']';
	char *host = mem_copy(address + bracket, length - 2 * bracket);
	bool is_local = !colon || strcmp(host, "localhost") == 0;
	uint64_t number;
	bool is_valid = parse_count(port, &number) && number <= UINT16_MAX &&
			(bracket || !strchr(host, ':')) &&
			getaddrinfo(is_local ? "127.0.0.1" : host, port, &hints, found) == 0;

	free(host);
	if (is_valid)
		return 0;
	error_usage(err, "--listen needs a port, or an IP address and a port, not '%s'", address);
	return error_hint(
		err,
		"such as 9743 (loopback), [::1]:9743, 0.0.0.0:9743 for everyone, or [::]:9743 with IPv6 too");
}

static void name_listener(struct metrics_server *self)
{
	struct sockaddr_storage bound = {0};
	socklen_t size_bytes = sizeof(bound);
	char host[NI_MAXHOST] = "";
	char port[NI_MAXSERV] = "";

	getsockname(self->listener_fd, (struct sockaddr *)&bound, &size_bytes);
	getnameinfo((struct sockaddr *)&bound, size_bytes, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	self->url = mem_printf(bound.ss_family == AF_INET6 ? "http://[%s]:%s/metrics"
							   : "http://%s:%s/metrics",
			       host, port);
	self->is_loopback = starts_with(host, "127.") || strcmp(host, "::1") == 0;
}

static int listen_on(struct metrics_server *self, const char *address, struct error *err)
{
	struct addrinfo *found = NULL;
	int yes = 1;
	int no = 0;

	if (resolve(address, &found, err) < 0 || !found)
		return -1;
	int fd = self->listener_fd =
		socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 && errno == EAFNOSUPPORT && starts_with(address, "[::]:")) {
		char *without_ipv6 = mem_printf("0.0.0.0%s", strrchr(address, ':'));
		int status = listen_on(self, without_ipv6, err);

		free(without_ipv6);
		freeaddrinfo(found);
		return status;
	}
	/* So [::] takes IPv4 too, whatever net.ipv6.bindv6only says. */
	if (fd >= 0 && found->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no));
	bool is_listening = fd >= 0 &&
			    !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) &&
			    !bind(fd, found->ai_addr, found->ai_addrlen) && !listen(fd, SOMAXCONN);
	int code = errno;

	freeaddrinfo(found);
	if (!is_listening) {
		error_system(err, code, "cannot listen on %s", address);
		return error_hint(err, "choose another address with --listen");
	}
	name_listener(self);
	return 0;
}

static int load_library(struct metrics_server *self, struct error *err)
{
	self->library = library_open(LIBRARY, err);
	if (self->library)
		return 0;
	return error_hint(err, "install it: libmicrohttpd12 on Debian, libmicrohttpd on Fedora");
}

struct metrics_server *metrics_server_open(const char *address, struct error *err)
{
	struct metrics_server *self = mem_alloc(sizeof(*self));

	self->listener_fd = -1;
	pthread_mutex_init(&self->lock, NULL);
	pthread_cond_init(&self->changed, NULL);
	if (listen_on(self, address, err) == 0 && load_library(self, err) == 0)
		return self;
	metrics_server_close(self);
	return NULL;
}

/* Returns a page that was published after the call began, or NULL if none comes. */
static char *await_page(struct metrics_server *self, size_t *size_bytes)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += PATIENCE_S;
	pthread_mutex_lock(&self->lock);
	free(self->page);
	self->page = NULL;
	self->is_wanted = true;
	while (!self->page && !self->is_closing &&
	       !pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &deadline)) {
	}
	char *page = self->page;

	*size_bytes = self->page_bytes;
	self->page = NULL;
	pthread_mutex_unlock(&self->lock);
	return page;
}

/* It takes the body. */
static enum MHD_Result reply(struct metrics_server *self, struct MHD_Connection *client,
			     unsigned status, char *body, size_t size_bytes)
{
	struct MHD_Response *response = HTTP(self, MHD_create_response_from_buffer)(
		size_bytes, body, MHD_RESPMEM_MUST_FREE);

	if (!response) {
		free(body);
		return MHD_NO;
	}
	HTTP(self, MHD_add_response_header)(response, "Content-Type", PROMETHEUS_CONTENT_TYPE);
	HTTP(self, MHD_add_response_header)(response, "X-Content-Type-Options", "nosniff");
	HTTP(self, MHD_add_response_header)(response, "Allow", "GET, HEAD");
	enum MHD_Result outcome = HTTP(self, MHD_queue_response)(client, status, response);

	HTTP(self, MHD_destroy_response)(response);
	return outcome;
}

static enum MHD_Result say(struct metrics_server *self, struct MHD_Connection *client,
			   unsigned status, const char *text)
{
	return reply(self, client, status, mem_string(text), strlen(text));
}

static bool forget_client(struct metrics_server *self, const struct MHD_Connection *client)
{
	size_t count = self->clients.count;

	self->clients.count = 0;
	for (size_t i = 0; i < count; i++)
		if (self->clients.items[i] != client)
			self->clients.items[self->clients.count++] = self->clients.items[i];
	return self->clients.count < count;
}

/* The daemon closes a connection once it sees that it has ended. */
static void drop_idlest_client(struct metrics_server *self)
{
	struct MHD_Connection *client = self->clients.items[0];

	shutdown(HTTP(self, MHD_get_connection_info)(client, MHD_CONNECTION_INFO_CONNECTION_FD)
			 ->connect_fd,
		 SHUT_RDWR);
	forget_client(self, client);
}

/* A new client always gets in, so idle ones cannot keep a scrape out. */
static void on_connection(void *context, struct MHD_Connection *client, void **unused,
			  enum MHD_ConnectionNotificationCode change)
{
	struct metrics_server *self = context;

	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		forget_client(self, client);
		return;
	}
	if (self->clients.count == MAX_CLIENTS)
		drop_idlest_client(self);
	vec_push(&self->clients, client);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *client, const char *path,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_bytes, void **progress)
{
	struct metrics_server *self = context;
	bool is_health = strcmp(path, "/healthz") == 0;
	size_t size_bytes = 0;

	if (!*progress && forget_client(self, client))
		vec_push(&self->clients, client);
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return say(self, client, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD\n");
	/* The first call has only the headers. An answer to it would close the connection. */
	if (!*progress || *upload_bytes) {
		*progress = self;
		*upload_bytes = 0;
		return MHD_YES;
	}
	if (!is_health && strcmp(path, "/metrics") != 0)
		return say(self, client, strcmp(path, "/") == 0 ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
			   "hookline serves /metrics and /healthz\n");
	if (is_health && self->alive_ns + PATIENCE_S * NS_PER_S > clock_now_ns())
		return say(self, client, MHD_HTTP_OK, "ok\n");
	char *page = is_health ? NULL : await_page(self, &size_bytes);

	return page ? reply(self, client, MHD_HTTP_OK, page, size_bytes)
		    : say(self, client, MHD_HTTP_SERVICE_UNAVAILABLE, "not reading events\n");
}

int metrics_server_start(struct metrics_server *server, struct error *err)
{
	sigset_t all;
	sigset_t before;

	server->alive_ns = clock_now_ns();
	/* Its thread must take no signals. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	server->daemon = HTTP(server, MHD_start_daemon)(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, server->listener_fd, MHD_OPTION_CONNECTION_LIMIT,
		2U * MAX_CLIENTS, MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_CLIENT_S, MHD_OPTION_END);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!server->daemon)
		return error_set(err, "cannot start the HTTP server for %s", server->url);
	server->listener_fd = -1; /* the daemon's now */
	return 0;
}

void metrics_server_close(struct metrics_server *server)
{
	if (!server)
		return;
	pthread_mutex_lock(&server->lock);
	server->is_closing = true;
	pthread_cond_broadcast(&server->changed);
	pthread_mutex_unlock(&server->lock);
	if (server->daemon)
		HTTP(server, MHD_stop_daemon)(server->daemon);
	if (server->listener_fd >= 0)
		close(server->listener_fd);
	vec_free(&server->clients);
	free(server->page);
	free(server->url);
	free(server);
}

const char *metrics_server_url(const struct metrics_server *server)
{
	return server->url;
}

bool metrics_server_is_loopback(const struct metrics_server *server)
{
	return server->is_loopback;
}

bool metrics_server_is_wanted(struct metrics_server *server)
{
	server->alive_ns = clock_now_ns();
	return server->is_wanted;
}

void metrics_server_publish(struct metrics_server *server, char *page, size_t size_bytes)
{
	pthread_mutex_lock(&server->lock);
	free(server->page);
	server->page = page;
	server->page_bytes = size_bytes;
	server->is_wanted = false;
	pthread_cond_broadcast(&server->changed);
	pthread_mutex_unlock(&server->lock);
}
