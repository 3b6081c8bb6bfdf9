/* The table of collectors. */
#include "record/collectors/collector.h"

extern const struct collector messages_collector;
extern const struct collector prelude_collector;
extern const struct collector thread_snapshot_collector;
extern const struct collector losses_collector;
extern const struct collector hotplug_collector;
extern const struct collector names_collector;
extern const struct collector faults_collector;
extern const struct collector counters_collector;
extern const struct collector mappings_collector;
extern const struct collector residents_collector;
extern const struct collector stacks_collector;
extern const struct collector light_collector;
extern const struct collector sampling_collector;
extern const struct collector io_collector;
extern const struct collector args_collector;
extern const struct collector execs_collector;
extern const struct collector functions_collector;
extern const struct collector tls_collector;
extern const struct collector script_marks_collector;

/* clang-format off */
const struct collector *const collectors[] = {
	&messages_collector,
	&prelude_collector,
	&thread_snapshot_collector,
	&losses_collector,
	&hotplug_collector,
	&names_collector,
	&faults_collector,
	&counters_collector,
	&mappings_collector,
	&residents_collector,
	&stacks_collector,
	&light_collector,
	&sampling_collector,
	&io_collector,
	&args_collector,
	&execs_collector,
	&functions_collector,
	&tls_collector,
	&script_marks_collector,
	NULL,
};
/* clang-format on */
