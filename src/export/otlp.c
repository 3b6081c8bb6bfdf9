/*
 * Requests as OpenTelemetry spans, and their calls as spans below them.
 *
 * A span names its trace and its parent, but a request is usually told before the one that called
 * it. So a first pass finds each request's caller, and a second writes them.
 */
#include <string.h>
#include <xxhash.h>

#include "analysis/step_text.h"
#include "export/export.h"
#include "export/names.h"
#include "export/otlp.pb-c.h"
#include "model/task_sites.h"

/* What the OpenTelemetry Collector takes in one HTTP request, unless it is told otherwise. */
#define COLLECTOR_LIMIT_BYTES (20 * MIB)

enum { MAX_ATTRIBUTES = CAUSES + 20, TRACE_ID_BYTES = 16, SPAN_ID_BYTES = 8 };

/* A request's own span has the call 0, and its calls count from 1. */
struct span_key {
	uint64_t request_serial;
	uint64_t call;
};

struct attributes {
	Otlp__KeyValue *list[MAX_ATTRIBUTES];
	Otlp__KeyValue pairs[MAX_ATTRIBUTES];
	Otlp__AnyValue values[MAX_ATTRIBUTES];
	size_t count;
};

/* A span, and what it points to. */
struct span_message {
	Otlp__Span span;
	XXH128_canonical_t id;
	struct attributes attributes;
};

struct otlp {
	const struct query *query;
	bool is_writing;
	uint64_t seed;
	VEC(struct span_key) callers; /* by a request's serial; zeros if it has none */
	struct dict names;
	VEC(struct span_message) messages; /* of the request that is being written */
	VEC(Otlp__Span *) spans;
	struct bytes packed;
	uint64_t written_bytes;
};

static Otlp__AnyValue *add_attribute(struct attributes *attributes, const char *key)
{
	size_t at = attributes->count++;

	otlp__key_value__init(&attributes->pairs[at]);
	otlp__any_value__init(&attributes->values[at]);
	attributes->list[at] = &attributes->pairs[at];
	attributes->pairs[at].key = (char *)key;
	return attributes->pairs[at].value = &attributes->values[at];
}

static void add_text(struct otlp *self, struct attributes *attributes, const char *key,
		     const char *text)
{
	if (*text)
		add_attribute(attributes, key)->string_value =
			(char *)export_name(&self->names, text);
}

static void add_integer(struct attributes *attributes, const char *key, uint64_t number)
{
	Otlp__AnyValue *value = add_attribute(attributes, key);

	value->has_int_value = true;
	value->int_value = (int64_t)number;
}

/* OpenTelemetry's semantic conventions, where they have a name for it. */
static void describe_endpoint(struct otlp *self, struct attributes *attributes,
			      const struct endpoint *endpoint)
{
	static const struct {
		const char *system_key, *system, *name_key;
	} conventions[MESSAGE_PROTOCOLS] = {
		[MESSAGE_GRPC] = {"rpc.system", "grpc"},
		[MESSAGE_POSTGRES] = {"db.system.name", "postgresql", "db.query.text"},
		[MESSAGE_MYSQL] = {"db.system.name", "mysql", "db.query.text"},
		[MESSAGE_REDIS] = {"db.system.name", "redis", "db.operation.name"},
		[MESSAGE_MEMCACHED] = {"db.system.name", "memcached", "db.operation.name"},
	};
	const __typeof__(*conventions) *convention = &conventions[endpoint->protocol];
	const char *route = strstr(endpoint->name, " /");

	add_text(self, attributes, "hookline.protocol", endpoint_protocol(endpoint));
	add_text(self, attributes, "hookline.address", endpoint->service->address);
	if (convention->system)
		add_text(self, attributes, convention->system_key, convention->system);
	if (convention->name_key)
		add_text(self, attributes, convention->name_key, endpoint->name);
	if (endpoint_is_http(endpoint) && route) {
		char *method = mem_copy(endpoint->name, route - endpoint->name);

		add_text(self, attributes, "http.request.method", method);
		add_text(self, attributes, "http.route", route + 1);
		free(method);
	}
}

static void describe_code(struct otlp *self, struct attributes *attributes, const struct step *step)
{
	const struct stack *stack = step->site ? step->site->stack : step->stack;

	if (!stack_caller(stack))
		return;
	const struct frame *frame = &stack->frames[stack_own_depth(stack)];

	add_text(self, attributes, "code.function.name", frame->function);
	add_text(self, attributes, "code.file.path", frame->file);
	if (frame->line)
		add_integer(attributes, "code.line.number", frame->line);
}

static void describe_causes(struct otlp *self, struct attributes *attributes,
			    const struct request *request)
{
	const struct step *largest = request_largest_step(request);
	uint64_t totals_ns[CAUSES] = {0};
	char key[64];

	vec_for_each(step, &request->steps)
		totals_ns[step->cause] += step->total_ns;
	for (int cause = 0; cause < CAUSES; cause++) {
		if (!totals_ns[cause])
			continue;
		snprintf(key, sizeof(key), "hookline.time.%s_ns", cause_names[cause]);
		add_integer(attributes, export_name(&self->names, key), totals_ns[cause]);
	}
	if (!largest)
		return;
	add_text(self, attributes, "hookline.cause", cause_names[largest->cause]);
	add_text(self, attributes, "hookline.cause_text", step_text(largest).text);
	describe_code(self, attributes, largest);
}

static void describe_request(struct otlp *self, struct attributes *attributes,
			     const struct request *request)
{
	uint64_t calls = 0;

	vec_for_each(callee, &request->calls)
		calls += callee->count;
	add_integer(attributes, "hookline.calls", calls);
	if (request->weight > 1)
		add_integer(attributes, "hookline.weight", request->weight);
	if (request->endpoint->is_marked)
		add_integer(attributes, "hookline.request_id", request->id);
	if (request->status)
		add_integer(attributes,
			    endpoint_is_http(request->endpoint) ? "http.response.status_code"
								: "hookline.status",
			    request->status);
	describe_causes(self, attributes, request);
}

/* The name of a merged trace's host lists them all: "a, b (ids from 10000000)". */
static void describe_process(struct otlp *self, struct attributes *attributes,
			     const struct request *request)
{
	const char *hosts = model_name(self->query->model, NAME_FACT, FACT_HOST) ?: "";
	const char *service = request->endpoint->service->name;

	for (uint32_t skipped = request->pid / IDS_PER_HOST; skipped && strstr(hosts, ", ");
	     skipped--)
		hosts = strstr(hosts, ", ") + 2;
	char *host = mem_copy(hosts, strcspn(hosts, ", "));

	add_text(self, attributes, "service.name", *service ? service : "unknown_service");
	add_text(self, attributes, "host.name", host);
	add_integer(attributes, "process.pid", request->pid % IDS_PER_HOST);
	free(host);
}

static XXH128_canonical_t id_of(const struct otlp *self, struct span_key key)
{
	XXH128_canonical_t id;

	XXH128_canonicalFromHash(&id, XXH3_128bits_withSeed(&key, sizeof(key), self->seed));
	return id;
}

static struct span_key caller_of(const struct otlp *self, uint64_t serial)
{
	return serial < self->callers.count ? self->callers.items[serial] : (struct span_key){0};
}

static uint64_t root_of(const struct otlp *self, uint64_t serial)
{
	while (caller_of(self, serial).call)
		serial = caller_of(self, serial).request_serial;
	return serial;
}

/* The messages must have room for it. */
static struct span_message *add_span(struct otlp *self, struct span_key key,
				     const struct endpoint *endpoint, uint64_t start_ns,
				     uint64_t end_ns)
{
	const struct trace_info *info = model_info(self->query->model);
	struct span_message *message = &self->messages.items[key.call];
	Otlp__Span *span = &message->span;

	otlp__span__init(span);
	message->id = id_of(self, key);
	message->attributes.count = 0;
	span->span_id = (ProtobufCBinaryData){.len = SPAN_ID_BYTES, .data = message->id.digest};
	span->name =
		(char *)export_name(&self->names, *endpoint->name ? endpoint->name : "request");
	span->kind = key.call ? OTLP__SPAN__SPAN_KIND__SPAN_KIND_CLIENT
			      : OTLP__SPAN__SPAN_KIND__SPAN_KIND_SERVER;
	span->start_time_unix_nano = info->wall_start_ns + start_ns - info->start_ns;
	span->end_time_unix_nano = info->wall_start_ns + end_ns - info->start_ns;
	describe_endpoint(self, &message->attributes, endpoint);
	vec_push(&self->spans, span);
	return message;
}

static void set_parent(Otlp__Span *span, XXH128_canonical_t *id)
{
	span->has_parent_span_id = true;
	span->parent_span_id = (ProtobufCBinaryData){.len = SPAN_ID_BYTES, .data = id->digest};
}

static void add_calls(struct otlp *self, const struct request *request)
{
	struct span_key key = {.request_serial = request->serial};

	vec_for_each(call, &request->outgoing) {
		key.call++;
		if (!call->callee)
			continue;
		struct span_message *message =
			add_span(self, key, call->callee, call->start_ns,
				 max_u64(call->start_ns, call->end_ns ?: request->end_ns));

		add_text(self, &message->attributes, "peer.service", call->callee->service->name);
		set_parent(&message->span, &self->messages.items[0].id);
	}
}

/* Messages laid end to end are one message with their lists joined. */
static void write_spans(struct otlp *self, struct attributes *process)
{
	Otlp__TracesData data = OTLP__TRACES_DATA__INIT;
	Otlp__ResourceSpans of_resource = OTLP__RESOURCE_SPANS__INIT;
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	Otlp__ScopeSpans of_scope = OTLP__SCOPE_SPANS__INIT;
	Otlp__InstrumentationScope scope = OTLP__INSTRUMENTATION_SCOPE__INIT;

	scope.name = "hookline";
	scope.version = HOOKLINE_VERSION;
	of_scope.scope = &scope;
	of_scope.n_spans = self->spans.count;
	of_scope.spans = self->spans.items;
	resource.n_attributes = process->count;
	resource.attributes = process->list;
	of_resource.resource = &resource;
	of_resource.n_scope_spans = data.n_resource_spans = 1;
	of_resource.scope_spans = (Otlp__ScopeSpans *[]){&of_scope};
	data.resource_spans = (Otlp__ResourceSpans *[]){&of_resource};
	size_t size_bytes = otlp__traces_data__get_packed_size(&data);

	vec_reserve(&self->packed, size_bytes);
	otlp__traces_data__pack(&data, self->packed.items);
	fwrite_unlocked(self->packed.items, 1, size_bytes,
			((const struct export_target *)self->query->settings)->out);
	self->written_bytes += size_bytes;
}

static void write_request(struct otlp *self, const struct request *request)
{
	Otlp__Status failure = OTLP__STATUS__INIT;
	struct span_key caller = caller_of(self, request->serial);
	XXH128_canonical_t parent_id = id_of(self, caller);
	XXH128_canonical_t trace_id =
		id_of(self, (struct span_key){.request_serial = root_of(self, request->serial),
					      .call = UINT64_MAX});
	struct attributes process;

	self->spans.count = process.count = 0;
	vec_reserve(&self->messages, 1 + request->outgoing.count);
	struct span_message *own =
		add_span(self, (struct span_key){.request_serial = request->serial},
			 request->endpoint, request->start_ns, request->end_ns);

	describe_request(self, &own->attributes, request);
	failure.code = OTLP__STATUS__STATUS_CODE__STATUS_CODE_ERROR;
	own->span.status = request->is_error ? &failure : NULL;
	if (caller.call)
		set_parent(&own->span, &parent_id);
	add_calls(self, request);
	vec_for_each(span, &self->spans) {
		struct span_message *message = (struct span_message *)*span;

		message->span.trace_id =
			(ProtobufCBinaryData){.len = TRACE_ID_BYTES, .data = trace_id.digest};
		message->span.n_attributes = message->attributes.count;
		message->span.attributes = message->attributes.list;
	}
	describe_process(self, &process, request);
	write_spans(self, &process);
}

/* A caller begins before its callee. Holding to that keeps cycles out of a damaged trace. */
static void note_callees(struct otlp *self, const struct request *request)
{
	struct span_key key = {.request_serial = request->serial};

	vec_for_each(call, &request->outgoing) {
		key.call++;
		if (call->child_serial > request->serial)
			*vec_slot(&self->callers, call->child_serial) = key;
	}
}

static void on_request(void *state, const struct request *request)
{
	struct otlp *self = state;

	if (request->is_cut)
		return;
	if (self->is_writing)
		write_request(self, request);
	else
		note_callees(self, request);
}

/* Serials count from the window's start, so with that they tell one request from all others. */
static bool wants_another_pass(void *state)
{
	struct otlp *self = state;
	const struct model *model = self->query->model;
	const uint64_t origin[] = {model_info(model)->wall_start_ns, model_start_ns(model)};

	if (self->is_writing)
		return false;
	self->seed = hash_bytes(origin, sizeof(origin));
	return self->is_writing = true;
}

static void finish(void *state, struct result *result)
{
	const struct otlp *self = state;

	if (!self->written_bytes)
		strings_add(&result->warnings, "no whole request was found, so there are no spans");
	if (self->written_bytes > COLLECTOR_LIMIT_BYTES)
		strings_add(&result->warnings,
			    "the spans take %s, and a collector accepts 20 MiB at once by default: "
			    "export fewer with --from and --to, --service or --endpoint",
			    format_size(self->written_bytes).text);
}

static void release(void *state)
{
	struct otlp *self = state;

	vec_free(&self->callers);
	vec_free(&self->messages);
	vec_free(&self->spans);
	vec_free(&self->packed);
	export_names_free(&self->names);
}

const struct analysis otlp_export = {
	.name = "export",
	.needs = EVENTS_TRANSFERS,
	.uses = EVENTS_REQUESTS | EVENTS_STACKS,
	.state_bytes = sizeof(struct otlp),
	.observer = {.on_request = on_request},
	.wants_another_pass = wants_another_pass,
	.report = finish,
	.release = release,
};
