/*
 * The same requests and replies, straight over ZeroMQ or through a NATS broker.
 *
 *   messaging zeromq|nats PORT COUNT
 *
 * It forks the responder, and marks each round trip as a request. For NATS, start the broker first.
 * Build it with: cc -O2 messaging.c -lzmq -lnats
 */
#include <nats/nats.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zmq.h>

#include "../../../include/hookline/mark.h"

enum { PATIENCE_MS = 20000 };

static char message[256];
static char address[64];

static void need(int is_fine)
{
	if (!is_fine) {
		fputs("messaging: a call failed\n", stderr);
		_exit(1);
	}
}

static void run_zeromq(int is_responder, long count, int ready_fd)
{
	void *socket = zmq_socket(zmq_ctx_new(), is_responder ? ZMQ_REP : ZMQ_REQ);

	need((is_responder ? zmq_bind : zmq_connect)(socket, address) == 0);
	close(ready_fd);
	while (is_responder) {
		need(zmq_recv(socket, message, sizeof(message), 0) == sizeof(message));
		need(zmq_send(socket, message, sizeof(message), 0) == sizeof(message));
	}
	for (long id = 1; id <= count; id++) {
		hookline_request_begin(id, "echo");
		need(zmq_send(socket, message, sizeof(message), 0) == sizeof(message));
		need(zmq_recv(socket, message, sizeof(message), 0) == sizeof(message));
		hookline_request_end(id);
	}
}

static void pass_nats(natsConnection *connection, natsSubscription *inbox, const char *subject,
		      int sends_first)
{
	natsMsg *received;

	if (sends_first)
		need(!natsConnection_Publish(connection, subject, message, sizeof(message)));
	need(!natsSubscription_NextMsg(&received, inbox, PATIENCE_MS));
	natsMsg_Destroy(received);
	if (!sends_first)
		need(!natsConnection_Publish(connection, subject, message, sizeof(message)));
}

static void run_nats(int is_responder, long count, int ready_fd)
{
	natsOptions *options;
	natsConnection *connection;
	natsSubscription *inbox;

	/* Otherwise each message would wait for the client's flusher. */
	need(!natsOptions_Create(&options) && !natsOptions_SetSendAsap(options, true));
	need(!natsOptions_SetURL(options, address) &&
	     !natsConnection_Connect(&connection, options));
	need(!natsConnection_SubscribeSync(&inbox, connection, is_responder ? "ask" : "answer"));
	need(!natsConnection_Flush(connection));
	close(ready_fd);
	while (is_responder)
		pass_nats(connection, inbox, "answer", 0);
	for (long id = 1; id <= count; id++) {
		hookline_request_begin(id, "echo");
		pass_nats(connection, inbox, "ask", 1);
		hookline_request_end(id);
	}
}

int main(int argc, char **argv)
{
	int ready[2];

	need(argc == 4 && pipe(ready) == 0);
	int is_nats = strcmp(argv[1], "nats") == 0;
	pid_t responder = fork();

	need(responder >= 0);
	snprintf(address, sizeof(address), "%s://127.0.0.1:%s", is_nats ? "nats" : "tcp", argv[2]);
	prctl(PR_SET_NAME, responder ? "requester" : "responder");
	if (responder) {
		close(ready[1]);
		need(read(ready[0], message, 1) == 0);
	} else {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	}
	(is_nats ? run_nats : run_zeromq)(!responder, strtol(argv[3], NULL, 10), ready[!responder]);
	kill(responder, SIGKILL);
	waitpid(responder, NULL, 0);
	_exit(0);
}
