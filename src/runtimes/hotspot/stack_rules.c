/* What HotSpot's thread names and stacks tell: its own threads, its locks, and why it pauses. */
#include "runtimes/stack_rules.h"

#include "base/affix.h"
#include "base/units.h"

enum { SEARCHED_FRAMES = 24, PARTS_PER_ACTIVITY = 4 };

static const char explicit_advice[] =
	"Remove the call to System.gc(), or run with -XX:+ExplicitGCInvokesConcurrent.";
static const char safepoint_advice[] =
	"Ask for this operation less often: it stops every thread. -Xlog:safepoint lists each one.";

const struct pause_kind hotspot_allocation_stall = {
	.name = "allocation stall",
	.advice =
		"The collector cannot keep up: allocate less, or give it a larger heap or more threads.",
	.is_stall = true,
};

enum hotspot_role hotspot_role_of(const char *comm)
{
	static const struct {
		const char *prefix;
		enum hotspot_role role;
	} threads[] = {
		{"VM Thread", HOTSPOT_VM_THREAD},     {"GC Thread#", HOTSPOT_WORKER},
		{"ParGC Thread#", HOTSPOT_WORKER},    {"G1 Conc#", HOTSPOT_SERVICE},
		{"G1 Refine#", HOTSPOT_SERVICE},      {"ZWorker", HOTSPOT_SERVICE},
		{"XWorker", HOTSPOT_SERVICE},	      {"RuntimeWorker#", HOTSPOT_WORKER},
		{"Shenandoah GC", HOTSPOT_WORKER},    {"Shenandoah ", HOTSPOT_SERVICE},
		{"G1 Main Marker", HOTSPOT_SERVICE},  {"G1 Service", HOTSPOT_SERVICE},
		{"G1 Young RemSet", HOTSPOT_SERVICE}, {"ZDriver", HOTSPOT_SERVICE},
		{"ZDirector", HOTSPOT_SERVICE},	      {"ZUncommitter", HOTSPOT_SERVICE},
		{"ZUnmapper", HOTSPOT_SERVICE},	      {"ZStat", HOTSPOT_SERVICE},
		{"XDriver", HOTSPOT_SERVICE},	      {"XDirector", HOTSPOT_SERVICE},
		{"C1 CompilerThre", HOTSPOT_SERVICE}, {"C2 CompilerThre", HOTSPOT_SERVICE},
		{"Sweeper thread", HOTSPOT_SERVICE},  {"VM Periodic Tas", HOTSPOT_SERVICE},
		{"Service Thread", HOTSPOT_SERVICE},  {"Monitor Deflati", HOTSPOT_SERVICE},
		{"Notification Th", HOTSPOT_SERVICE}, {"Reference Handl", HOTSPOT_SERVICE},
	};

	for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
		if (starts_with(comm, threads[i].prefix))
			return threads[i].role;
	return HOTSPOT_APPLICATION;
}

static bool has_frame(const struct stack *stack, const char *part)
{
	for (size_t i = 0; stack && i < min_u64(stack->depth, SEARCHED_FRAMES); i++)
		if (strstr(stack->frames[i].function, part))
			return true;
	return false;
}

bool hotspot_shows(const struct stack *stack, enum hotspot_activity activity)
{
	static const char *const parts[][PARTS_PER_ACTIVITY] = {
		[HOTSPOT_RUNS_VM_THREAD] = {"VMThread::run"},
		[HOTSPOT_RUNS_OPERATION] = {"VM_Operation::evaluate", "SafepointSynchronize::"},
		[HOTSPOT_RUNS_HANDSHAKE] = {"VM_Handshake"},
		[HOTSPOT_ASKS_FOR_OPERATION] = {"VMThread::execute"},
		[HOTSPOT_ASKS_FOR_HANDSHAKE] = {"Handshake::execute"},
		[HOTSPOT_AWAITS_MEMORY] = {"::alloc_page", "ShenandoahPacer::",
					   "::handle_alloc_failure", "GCLocker::stall"},
		[HOTSPOT_SLEEPS] = {"JVM_Sleep"},
	};

	for (size_t i = 0; i < PARTS_PER_ACTIVITY && parts[activity][i]; i++)
		if (has_frame(stack, parts[activity][i]))
			return true;
	return false;
}

const struct pause_kind *hotspot_pause_kind(const struct stack *trigger, bool has_used_workers)
{
	static const struct pause_kind collection = {.name = "garbage collection"};
	static const struct pause_kind safepoint = {.name = "safepoint",
						    .advice = safepoint_advice};
	static const struct {
		const char *part;
		struct pause_kind kind;
	} operations[] = {
		{"JVM_GC", {.name = "System.gc()", .advice = explicit_advice}},
		{"Metaspace", {.name = "collection for class metadata"}},
		{"G1CollectedHeap::", {.name = "G1 collection"}},
		{"G1Concurrent", {.name = "G1 remark or cleanup"}},
		{"ParallelScavengeHeap::", {.name = "Parallel collection"}},
		{"SerialHeap::", {.name = "Serial collection"}},
		{"GenCollectedHeap::", {.name = "Serial collection"}},
		{"GenCollectorPolicy::", {.name = "Serial collection"}},
		{"ZDriver", {.name = "ZGC pause"}},
		{"XDriver", {.name = "ZGC pause"}},
		{"Shenandoah", {.name = "Shenandoah pause"}},
		{"HeapDumper::", {.name = "heap dump", .advice = safepoint_advice}},
		{"Deadlock", {.name = "search for deadlocks", .advice = safepoint_advice}},
		{"DumpThreads", {.name = "thread dump", .advice = safepoint_advice}},
		{"dump_stack_traces", {.name = "thread dump", .advice = safepoint_advice}},
		{"thread_dump", {.name = "thread dump", .advice = safepoint_advice}},
		{"ThreadDumpDCmd", {.name = "thread dump", .advice = safepoint_advice}},
		{"jmm_GetThreadInfo", {.name = "thread dump", .advice = safepoint_advice}},
		{"BiasedLocking::",
		 {.name = "revocation of a biased lock", .advice = safepoint_advice}},
		{"Deoptimiz", {.name = "deoptimization", .advice = safepoint_advice}},
		{"RedefineClasses",
		 {.name = "redefinition of classes", .advice = safepoint_advice}},
		{"RetransformClasses",
		 {.name = "redefinition of classes", .advice = safepoint_advice}},
	};
	struct stack native = {.frames = trigger ? trigger->frames : NULL};

	while (trigger && native.depth < trigger->depth &&
	       strcmp(native.frames[native.depth].object, "java") != 0)
		native.depth++;
	for (size_t i = 0; i < ARRAY_COUNT(operations); i++)
		if (has_frame(&native, operations[i].part))
			return &operations[i].kind;
	return has_used_workers ? &collection : &safepoint;
}

static bool is_lock_method(const char *function)
{
	return starts_with(function, "java.util.concurrent.locks.") &&
	       (strstr(function, "Lock.lock") || strstr(function, "Lock.tryLock") ||
		strstr(function, "StampedLock.acquire"));
}

bool hotspot_find_lock(const struct stack *stack, enum lock_type *type)
{
	size_t first = 0;

	while (first < stack->depth && (starts_with(stack->frames[first].object, "libc.so") ||
					starts_with(stack->frames[first].object, "libpthread") ||
					starts_with(stack->frames[first].object, "ld-musl")))
		first++;
	if (first == stack->depth || !starts_with(stack->frames[first].object, "libjvm"))
		return false;
	*type = LOCK_TYPE_NONE;
	for (size_t i = first; i < min_u64(stack->depth, SEARCHED_FRAMES); i++) {
		const char *function = stack->frames[i].function;

		if (starts_with(function, "ObjectMonitor::enter") ||
		    strstr(function, "monitorenter") || strstr(function, "monitor_locking"))
			*type = LOCK_TYPE_MONITOR;
		else if (is_lock_method(function))
			*type = LOCK_TYPE_JAVA;
		/* Idle workers of a pool take turns at the lock of its queue. */
		else if (strstr(function, "ThreadPoolExecutor.getTask"))
			*type = LOCK_TYPE_NONE;
	}
	return true;
}
