/* Tells from its stack what a parked goroutine waits for. */
#pragma once

#include "base/stack.h"
#include "base/task_wait.h"

/* The runtime's own goroutines, such as the collector's, count as not parked. */
struct parked_record go_classify(const struct stack *stack);

/* net/http waits in one place for a free connection and for a new one, which another goroutine
 * dials. */
enum go_http_role { GO_HTTP_NONE, GO_HTTP_AWAITS, GO_HTTP_DIALS, GO_HTTP_ROLES };

enum go_http_role go_http_role(const struct stack *stack);
