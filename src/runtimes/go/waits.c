/* The runtime's own waitreason is numbered anew in most versions, and knows of no library. */
#include "runtimes/go/waits.h"

#include "base/affix.h"

/* By the start of a function's name. A caller's row wins over that of what it calls. */
static const struct {
	const char *function;
	enum task_wait wait;
} rules[] = {
	{.function = "runtime.chanrecv", .wait = TASK_WAITS_RECEIVE},
	{.function = "runtime.chansend", .wait = TASK_WAITS_SEND},
	{.function = "runtime.selectgo", .wait = TASK_WAITS_SELECT},
	{.function = "runtime.block", .wait = TASK_WAITS_SELECT},
	{.function = "runtime.gcAssistAlloc", .wait = TASK_WAITS_COLLECTOR},
	{.function = "runtime.gcStart", .wait = TASK_WAITS_COLLECTOR},
	{.function = "runtime.gcMarkDone", .wait = TASK_WAITS_COLLECTOR},
	{.function = "runtime.GC", .wait = TASK_WAITS_COLLECTOR},
	{.function = "runtime.netpollblock", .wait = TASK_WAITS_IO},
	{.function = "internal/poll.", .wait = TASK_WAITS_IO},
	{.function = "time.Sleep", .wait = TASK_WAITS_TIMER},
	{.function = "sync.runtime_SemacquireMutex", .wait = TASK_WAITS_MUTEX},
	{.function = "sync.runtime_SemacquireRWMutex", .wait = TASK_WAITS_MUTEX},
	{.function = "internal/sync.runtime_SemacquireMutex", .wait = TASK_WAITS_MUTEX},
	{.function = "sync.(*Cond).", .wait = TASK_WAITS_CONDITION},
	{.function = "sync.(*WaitGroup).", .wait = TASK_WAITS_JOIN},
	{.function = "io.(*pipe).", .wait = TASK_WAITS_IO},
	{.function = "net/http.(*Transport).getConn", .wait = TASK_WAITS_POOL},
	{.function = "net/http.(*persistConn).roundTrip", .wait = TASK_WAITS_IO},
	{.function = "database/sql.(*DB).conn", .wait = TASK_WAITS_POOL},
	/* Unlike the row before, this one waits to be asked for a connection. */
	{.function = "database/sql.(*DB).connection", .wait = TASK_WAITS_SELECT},
	{.function = "golang.org/x/sync/semaphore.", .wait = TASK_WAITS_SEMAPHORE},
};

static bool is_runtime(const char *function)
{
	return starts_with(function, "runtime.") || starts_with(function, "internal/") ||
	       starts_with(function, "unique.");
}

static bool calls_handler(const char *function)
{
	const char *method = strrchr(function, '.');

	return (method && strcmp(method, ".ServeHTTP") == 0) ||
	       starts_with(function, "google.golang.org/grpc.(*Server).handleStream");
}

/* Only the first caller outside the runtime and package sync says what the wait is for. */
static enum task_wait find_wait(const struct stack *stack)
{
	enum task_wait wait = TASK_WAITS_OTHER;

	for (size_t depth = 0; depth < stack->depth; depth++) {
		const char *function = stack->frames[depth].function;

		for (size_t i = 0; i < ARRAY_COUNT(rules); i++)
			wait = starts_with(function, rules[i].function) ? rules[i].wait : wait;
		if (!is_runtime(function) && !starts_with(function, "sync."))
			break;
	}
	return wait;
}

struct parked_record go_classify(const struct stack *stack)
{
	bool is_own = false;
	bool is_serving = false;

	for (size_t depth = 0; depth < stack->depth; depth++) {
		is_own |= !is_runtime(stack->frames[depth].function);
		is_serving |= calls_handler(stack->frames[depth].function);
	}
	return (struct parked_record){.wait = is_own ? find_wait(stack) : TASK_NOT_PARKED,
				      .is_serving = is_serving};
}

enum go_http_role go_http_role(const struct stack *stack)
{
	for (size_t depth = 0; depth < stack->depth; depth++) {
		if (!strcmp(stack->frames[depth].function, "net/http.(*Transport).getConn"))
			return GO_HTTP_AWAITS;
		if (!strcmp(stack->frames[depth].function, "net/http.(*Transport).dialConn"))
			return GO_HTTP_DIALS;
	}
	return GO_HTTP_NONE;
}
