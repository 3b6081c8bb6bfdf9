/* The tables of what services did: requests and connections. */
#include "analysis/tables/row_maker.h"
#include "analysis/tools/io_columns.h"

static const struct trace_column request_columns[] = {
	TIME_COLUMNS("its arrival", "to the last byte of its reply"),
	CATEGORY("pid", CELL_ID, "the process that served it"),
	CATEGORY("service", CELL_TEXT, "that process's name"),
	CATEGORY("address", CELL_TEXT, "that the service listens on"),
	CATEGORY("protocol", CELL_TEXT, "http, postgres and so on; marks, tls or unknown"),
	CATEGORY("name", CELL_TEXT, "its endpoint"),
	MEASURE("id", CELL_ID, "the program's own if it is marked, otherwise its socket's"),
	CATEGORY("status", CELL_ID, "of its reply"),
	CATEGORY("is_error", CELL_BOOL, "its reply is an error"),
	CATEGORY("is_nested", CELL_BOOL, "it is a call that another request made"),
	MEASURE("queued_ns", CELL_NS, "from its arrival until a thread read it"),
	MEASURE("first_byte_ns", CELL_NS, "from its arrival to the first byte of its reply"),
	MEASURE("first_chunk_ns", CELL_NS, "the same for the first chunk of a streamed reply"),
	MEASURE("calls", CELL_COUNT, "how many it made to other services"),
	MEASURE("call_ns", CELL_NS, "the sum of their times"),
	CATEGORY("cause", CELL_TEXT, "what it spent most time on"),
	CATEGORY("cause_endpoint", CELL_TEXT, "where: in its own endpoint, or one further down"),
	MEASURE("cause_ns", CELL_NS, "how much"),
	MEASURE("weight", CELL_COUNT, "how many it stands for: 1, unless --light took a sample"),
};

static struct request_calls all_calls(const struct request *request)
{
	struct request_calls all = {0};

	vec_for_each(calls, &request->calls) {
		all.count += calls->count;
		all.total_ns += calls->total_ns;
	}
	return all;
}

static void add_request(void *state, const struct request *request)
{
	if (request->is_cut)
		return;
	struct row_maker *maker = state;
	const struct endpoint *endpoint = request->endpoint;
	const struct step *step = request_largest_step(request);
	struct request_calls calls = all_calls(request);
	uint64_t start_ns = request->start_ns;

	ADD_ROW(maker, request_columns, TIME_VALUES(maker, start_ns, request->end_ns),
		row_integer(request->pid), row_text(endpoint->service->name),
		row_text(endpoint->service->address), row_text(endpoint_protocol(endpoint)),
		row_text(endpoint->name), row_integer(request->id),
		row_integer_if(request->status, request->status), row_integer(request->is_error),
		row_integer(request->is_nested), row_integer(request->read_ns - start_ns),
		row_integer_if(request->first_byte_ns, request->first_byte_ns - start_ns),
		row_integer_if(request->first_chunk_ns, request->first_chunk_ns - start_ns),
		row_integer(calls.count), row_integer(calls.total_ns),
		row_text(step ? cause_names[step->cause] : NULL),
		row_text(step ? step->endpoint->name : NULL),
		row_integer_if(step, step ? step->total_ns : 0), row_integer(request->weight));
}

const struct trace_table requests_table = {
	.name = "requests",
	.holds = "each whole request that a traced service answered",
	TABLE_COLUMNS(request_columns),
	.needs = EVENTS_TRANSFERS,
	.observer = {.on_request = add_request},
};

static const struct trace_column connection_columns[] = {
	TIME_COLUMNS("its handshake began", "until it was closed"),
	CATEGORY("pid", CELL_ID, "the process that connected or accepted"),
	CATEGORY("comm", CELL_TEXT, "its name"),
	MEASURE("id", CELL_ID, "as in the object of syscalls and waits; it can be used again"),
	CATEGORY("laddr", CELL_TEXT, "the local address"),
	CATEGORY("lport", CELL_ID, "the local port"),
	CATEGORY("raddr", CELL_TEXT, "the remote address"),
	CATEGORY("rport", CELL_ID, "the remote port"),
	MEASURE("tx_bytes", CELL_BYTES, "payload sent"),
	MEASURE("rx_bytes", CELL_BYTES, "payload received"),
	MEASURE("rtt_ns", CELL_NS, "TCP's last estimate of the round trip"),
	CATEGORY("is_inbound", CELL_BOOL, "it was accepted"),
	CATEGORY("has_failed", CELL_BOOL, "it never connected"),
	CATEGORY("is_start_cut", CELL_BOOL, "it began before the window"),
	CATEGORY("is_end_cut", CELL_BOOL, "it was still open at the end"),
};

static void add_connection(void *state, const struct socket *socket)
{
	struct row_maker *maker = state;
	const struct socket_ends *ends = &socket->ends;
	struct address_text local = address_text(ends, ends->local);
	struct address_text remote = address_text(ends, ends->remote);

	ADD_ROW(maker, connection_columns, TIME_VALUES(maker, socket->opened_ns, socket->closed_ns),
		row_integer_if(socket->owner.pid, socket->owner.pid),
		row_text(*socket->owner.comm ? socket->owner.comm : NULL), row_integer(socket->id),
		row_text(local.text), row_integer(ends->local_port), row_text(remote.text),
		row_integer(ends->remote_port), row_integer(socket->tx_bytes),
		row_integer(socket->rx_bytes), row_integer_if(socket->rtt_ns, socket->rtt_ns),
		row_integer(!!(ends->flags & SOCKET_PASSIVE)),
		row_integer(connection_has_failed(socket)), row_integer(socket->is_start_cut),
		row_integer(socket->is_end_cut));
}

const struct trace_table connections_table = {
	.name = "connections",
	.holds = "each TCP connection",
	TABLE_COLUMNS(connection_columns),
	.needs = EVENTS_TCP,
	.observer = {.on_connection = add_connection},
};
