/* Stacks of waits, wakes and samples: taking them, and passing them on with their names. */
#include <bpf/bpf.h>
#include <string.h>

#include "base/units.h"
#include "probe/loader.h"
#include "record/collectors/collector.h"
#include "record/collectors/stack_feed.h"
#include "record/collectors/stack_namer.h"
#include "record/collectors/task_sampler.h"
#include "symbols/debuginfod.h"

/* So that a wait has its stack even where a window, an interval or a flight recording cuts it. */
#define LIST_EVERY_NS NS_PER_S
#define LONG_SLEEP_NS (100 * NS_PER_MS)

enum { DEFAULT_SAMPLE_HZ = 99, MAX_SAMPLE_HZ = 10000, MAX_WARNINGS = 10 };
/* 250 MB of names a second take about a sixth of a CPU. */
enum { NAME_BYTE_PRICE_NS = 4 };

struct stacks {
	struct lane *ring_lane;
	struct lane *own_lane;
	struct lane *task_lane;
	struct task_sampler task_sampler;
	struct stack_feed *feed;
	struct stack_namer namer;
	int naming_program_fd;
	bool can_list_sleepers;
	bool has_resume_hook; /* a tracepoint that fires in a thread as it gets its CPU back */
	uint64_t listed_ns;
	uint64_t done_ns; /* events up to here have passed */
	uint64_t told_waits;
	uint64_t told_samples;
	size_t told_missing;
	struct stack_config config;
	uint64_t spent_until_ns; /* the budget for the names of recognised stacks */
	bool has_told_stripped;
	bool has_finished_names;
};

static bool records(const struct live *live, uint32_t groups)
{
	return live->programs.config.groups & groups;
}

static uint32_t sample_period_ns(const struct live *live)
{
	return NS_PER_S / (live->settings->detail.sample_hz ? live->settings->detail.sample_hz
							    : DEFAULT_SAMPLE_HZ);
}

static void load(struct live *live, const char *program)
{
	bpf_program__set_autoload(programs_find(&live->programs, program), true);
}

/* Whether on_switch needs add_kernel_stack, and the kernel has the typed pointers for it. */
static bool adds_kernel_stacks(const struct live *live)
{
	return records(live, EVENTS_STACKS) && live->programs.is_legacy && !loader_btf_file();
}

static int configure(struct live *live, void *state, struct error *err)
{
	struct stacks *stacks = state;

	if (live->settings->detail.sample_hz > MAX_SAMPLE_HZ)
		return error_usage(err, "--sample must be at most %d", MAX_SAMPLE_HZ);
	if (live->settings->detail.downloads && downloads_check(err) < 0)
		return -1;
	stacks->ring_lane = merge_add_lane(live->merge, 0);
	stacks->own_lane = merge_add_lane(live->merge, UINT64_MAX);
	stacks->task_lane = merge_add_lane(live->merge, UINT64_MAX);
	stack_feed_size_maps(&live->programs, live->source.info.cpu_count);
	runtimes_size_maps(live->programs.object);
	stacks->config.audits = secure_getenv("HOOKLINE_AUDIT_STACKS") != NULL;
	int code = bpf_map__set_initial_value(programs_map(&live->programs, ".rodata.stacks"),
					      &stacks->config, sizeof(stacks->config));

	if (code)
		return loader_explain(err, code, "configure the taking of stacks");
	live->programs.config.stack_min_ns = live->settings->detail.stack_min_ns
						     ? live->settings->detail.stack_min_ns
						     : NS_PER_MS;
	if (!live->programs.is_legacy)
		load(live, "name_address");
	if (!records(live, EVENTS_STACKS))
		return 0;
	if (adds_kernel_stacks(live))
		load(live, "add_kernel_stack");
	stacks->can_list_sleepers =
		!live->programs.is_legacy &&
		kernel_has_function(&live->programs.support, "bpf_copy_from_user_task");
	if (stacks->can_list_sleepers)
		load(live, "list_sleepers");
	else if (loader_btf_file())
		strings_add(&live->warnings,
			    "with --btf, the stacks of waits have no kernel frames, "
			    "and a wait that outlasts the recording has no stack");
	else
		strings_add(&live->warnings,
			    "this kernel cannot read a sleeping thread's stack (that takes "
			    "Linux 5.18), so a wait that outlasts the recording has none");
	if (records(live, EVENTS_LIGHT)) /* see light.c */
		return 0;
	stacks->has_resume_hook = kernel_has_tracepoint(&live->programs.support, "sched_exit_tp");
	if (!records(live, EVENTS_SYSCALLS))
		load(live, "on_resumed");
	if (!records(live, EVENTS_FAULTS) && !stacks->has_resume_hook)
		load(live, "on_fault_resumed");
	return 0;
}

/* A stack is completed at the end of a syscall or fault. If those are not recorded, it needs hooks.
 */
static int attach_resumption(struct live *live, const struct stacks *stacks, struct error *err)
{
	struct error cause;

	if (!records(live, EVENTS_FAULTS) && !stacks->has_resume_hook &&
	    (programs_sample(&live->programs, "on_fault_resumed", PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1,
			     &cause) < 0 ||
	     programs_sample(&live->programs, "on_fault_resumed", PERF_COUNT_SW_PAGE_FAULTS_MIN, 1,
			     &cause) < 0))
		strings_add(&live->warnings,
			    "waits in page faults have no user stack: %s (see hookline doctor)",
			    cause.message);
	if (records(live, EVENTS_SYSCALLS))
		return 0;
	return programs_hook(&live->programs, "on_resumed",
			     stacks->has_resume_hook ? "sched_exit_tp" : "sys_exit", err);
}

static char *describe_address(void *state, uint64_t address)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &address, .ctx_size_in = sizeof(address));
	const struct stacks *stacks = state;
	char *answer = stack_feed_scratch(stacks->feed)->kernel_name;

	answer[0] = '\0';
	bpf_prog_test_run_opts(stacks->naming_program_fd, &options);
	return answer;
}

static int attach(struct live *live, void *state, struct error *err)
{
	struct stacks *stacks = state;

	stacks->feed = stack_feed_start(&live->programs, live->source.info.cpu_count,
					stacks->ring_lane, err);
	if (!stacks->feed)
		return -1;
	stacks->namer = (struct stack_namer){
		.symbolizer = symbolizer_create(live->settings->detail.downloads),
		.kernel_symbols = kernel_symbols_create(NULL)};
	stacks->namer.runtimes =
		runtimes_create(stacks->namer.symbolizer, live->programs.object, &live->warnings);
	stacks->namer.repeats =
		stack_repeats_create(stacks->namer.runtimes, stack_feed_patterns(stacks->feed));
	runtimes_find(stacks->namer.runtimes, &live->session);
	/* Without an early sample of tasks, the waits of the first requests would have no cause. */
	live->poll_by_ns = clock_now_ns();
	if (!live->programs.is_legacy) {
		stacks->naming_program_fd = programs_fd(&live->programs, "name_address");
		kernel_symbols_ask_by(stacks->namer.kernel_symbols, describe_address, stacks);
	}
	if (adds_kernel_stacks(live) &&
	    programs_hook(&live->programs, "add_kernel_stack", "sched_switch", err) < 0)
		return -1;
	if (records(live, EVENTS_STACKS) && !records(live, EVENTS_LIGHT) &&
	    attach_resumption(live, stacks, err) < 0)
		return -1;
	if (!records(live, EVENTS_SAMPLES))
		return 0;
	return programs_sample(&live->programs, "on_sample", PERF_COUNT_SW_CPU_CLOCK,
			       sample_period_ns(live), err);
}

static void list_sleepers(struct live *live, struct stacks *stacks, uint64_t min_ns)
{
	struct bytes records = {0};
	struct batch batch = {0};
	struct error ignored;

	if (!stacks->can_list_sleepers)
		return;
	stack_feed_scratch(stacks->feed)->listing_min_ns =
		max_u64(min_ns, live->programs.config.stack_min_ns);
	programs_iterate(&live->programs, "list_sleepers", &records, &ignored);
	for (size_t at = 0; at + RAW_STACK_HEAD_BYTES <= records.count;) {
		struct event event = raw_stack_event((const void *)(records.items + at));

		at += (event.payload_bytes + 7) & ~7U;
		if (at <= records.count)
			batch_add(&batch, &event);
	}
	lane_push(stacks->own_lane, &batch);
	vec_free(&records);
}

static void add_skipped(struct batch *batch, uint64_t time_ns, enum stack_cause cause,
			uint64_t total, uint64_t *told)
{
	if (total > *told)
		batch_add(batch, &(struct event){.time_ns = time_ns,
						 .kind = EVENT_STACKS_SKIPPED,
						 .aux = cause,
						 .a = total - *told});
	*told = total;
}

static void tell_skipped(struct live *live, struct stacks *stacks, uint64_t time_ns)
{
	const struct stack_scratch *scratch = stack_feed_scratch(stacks->feed);
	struct batch batch = {0};
	uint64_t waits = 0;
	uint64_t samples = 0;

	for (size_t cpu = 0; cpu < live->source.info.cpu_count; cpu++) {
		waits += __atomic_load_n(&scratch[cpu + 1].skipped_waits, __ATOMIC_RELAXED);
		samples += __atomic_load_n(&scratch[cpu + 1].skipped_samples, __ATOMIC_RELAXED);
	}
	add_skipped(&batch, time_ns, STACK_WAIT, waits, &stacks->told_waits);
	add_skipped(&batch, time_ns, STACK_SAMPLE, samples, &stacks->told_samples);
	lane_push(stacks->own_lane, &batch);
}

struct late_names {
	struct batch batch;
	uint64_t time_ns;
};

static void add_late_name(void *context, uint32_t pending_id, const char *name)
{
	struct late_names *names = context;

	batch_add(&names->batch,
		  &(struct event){.time_ns = names->time_ns,
				  .kind = EVENT_LATE_NAME,
				  .a = pending_id,
				  .payload = name,
				  .payload_bytes = strnlen(name, MAX_PAYLOAD_BYTES)});
}

static void tell_late_names(struct stacks *stacks, uint64_t time_ns)
{
	struct late_names names = {.time_ns = time_ns};

	symbolizer_name_pending(
		stacks->namer.symbolizer,
		&(struct late_name_sink){.on_name = add_late_name, .context = &names});
	lane_push(stacks->own_lane, &names.batch);
}

/* Downloads can take long, so this waits until the hooks have gone. */
static void finish_names(struct live *live, struct stacks *stacks)
{
	stacks->has_finished_names = true;
	symbolizer_finish_downloads(stacks->namer.symbolizer);
	tell_late_names(stacks, live->end_ns);
}

static void sample_tasks(struct live *live, struct stacks *stacks)
{
	struct batch batch = {0};

	task_sampler_poll(&stacks->task_sampler, stacks->namer.runtimes, live->session.start_ns,
			  &batch);
	lane_push(stacks->task_lane, &batch);
	live->poll_by_ns = task_sampler_due_ns(&stacks->task_sampler);
}

static void poll(struct live *live, void *state)
{
	struct stacks *stacks = state;
	uint64_t now_ns = clock_now_ns();

	if (live->end_ns != UINT64_MAX && !stacks->has_finished_names)
		finish_names(live, stacks);
	if (now_ns >= live->session.end_ns)
		return;
	tell_skipped(live, stacks, now_ns);
	if (now_ns - stacks->listed_ns >= LIST_EVERY_NS) {
		stacks->listed_ns = now_ns;
		tell_late_names(stacks, now_ns);
		stack_namer_sweep(&stacks->namer, stacks->done_ns);
		list_sleepers(live, stacks, LONG_SLEEP_NS);
	}
	if (records(live, EVENTS_STACKS))
		sample_tasks(live, stacks);
	stacks->done_ns = live->until_ns;
}

static void end(struct live *live, void *state)
{
	struct stacks *stacks = state;

	tell_skipped(live, stacks, live->end_ns);
	list_sleepers(live, stacks, 0);
	stack_feed_finish(stacks->feed);
}

static void warn_of_missing_file(struct live *live, struct stacks *stacks)
{
	const char *name = symbolizer_missing_file(stacks->namer.symbolizer, stacks->told_missing);

	if (name && stacks->told_missing++ < MAX_WARNINGS)
		strings_add(&live->warnings,
			    "code in %s has no names: the file was gone, unreadable or not ELF",
			    name);
}

static void hint_at_downloads(struct live *live, struct stacks *stacks)
{
	const char *name = symbolizer_stripped_file(stacks->namer.symbolizer);

	if (!name || stacks->has_told_stripped)
		return;
	stacks->has_told_stripped = true;
	char *hint = live->settings->detail.downloads ? NULL : downloads_hint(name);

	if (hint)
		strings_add(&live->warnings, "%s", hint);
	free(hint);
}

static uint32_t period_of(const struct live *live, const struct raw_stack *stack)
{
	if (stack->cause == STACK_FAULT)
		return stack->faults;
	return stack->cause == STACK_SAMPLE ? sample_period_ns(live) : 0;
}

static void name_lock(struct live *live, struct stacks *stacks, const struct raw_stack *stack,
		      uint64_t time_ns)
{
	char *name = stack_namer_new_lock(&stacks->namer, stack);
	struct batch batch = {0};

	if (!name)
		return;
	batch_add_name(&batch, time_ns, NAME_KEY(NAME_LOCK, LOCK_NAME_ID(stack->pid, stack->futex)),
		       name);
	live_pass_batch(live, &batch);
	batch_free(&batch);
	free(name);
}

/* Deep stacks in a flood of waits would otherwise hold up the events behind them. */
static bool can_afford(struct stacks *stacks, const struct raw_stack *stack, size_t name_bytes)
{
	bool is_rare = stack->time_ns - stack->slept_at_ns >= RARE_WAIT_NS;

	if (stacks->spent_until_ns > stack->time_ns + (1ULL + is_rare) * STACK_CREDIT_NS)
		return false;
	stacks->spent_until_ns =
		max_u64(stacks->spent_until_ns, stack->time_ns) + name_bytes * NAME_BYTE_PRICE_NS;
	return true;
}

static void pass_skipped(struct live *live, const struct raw_stack *stack, uint64_t time_ns)
{
	if (stack->cause == STACK_WAIT &&
	    stack->time_ns - stack->slept_at_ns >= live->programs.config.stack_min_ns)
		live_pass(live, &(struct event){.time_ns = time_ns,
						.kind = EVENT_STACKS_SKIPPED,
						.aux = STACK_WAIT,
						.a = 1});
}

static void pass_named(struct live *live, struct stacks *stacks, const struct event *raw)
{
	const struct raw_stack *stack = raw->payload;
	struct event event = {
		.time_ns = raw->time_ns, .kind = EVENT_STACK, .cpu = raw->cpu, .a = stack->tid};
	enum stack_cause cause = stack->cause;

	if (event.time_ns < live->session.start_ns && cause != STACK_ASLEEP)
		return;
	/* A stack from after the end still tells where a thread was that slept through it. */
	if (event.time_ns > live->end_ns) {
		if ((cause != STACK_WAIT && cause != STACK_ASLEEP) ||
		    stack->slept_at_ns > live->end_ns)
			return;
		event.time_ns = live->end_ns;
		cause = STACK_ASLEEP;
	}
	const struct bytes *payload =
		stack_namer_name(&stacks->namer, stack, cause, period_of(live, stack));

	if (!payload || (stack->pattern_id && !can_afford(stacks, stack, payload->count)))
		return pass_skipped(live, stack, event.time_ns);
	event.payload = payload->items;
	event.payload_bytes = payload->count;
	live_pass(live, &event);
	name_lock(live, stacks, stack, event.time_ns);
	warn_of_missing_file(live, stacks);
	hint_at_downloads(live, stacks);
	if (stacks->config.audits)
		stack_repeats_tell_audit(stacks->namer.repeats, stack_feed_scratch(stacks->feed),
					 live->source.info.cpu_count, &live->warnings);
}

static void on_event(struct live *live, void *state, const struct event *event)
{
	struct stacks *stacks = state;

	if (event->kind == EVENT_RAW_STACK) {
		pass_named(live, stacks, event);
		return;
	}
	stack_namer_follow(&stacks->namer, event);
	live_pass(live, event);
}

static void release(void *state)
{
	struct stacks *stacks = state;

	stack_feed_destroy(stacks->feed);
	stack_namer_free(&stacks->namer);
}

const struct collector stacks_collector = {
	.groups = EVENTS_STACKS | EVENTS_SAMPLES,
	.state_bytes = sizeof(struct stacks),
	.configure = configure,
	.attach = attach,
	.poll = poll,
	.end = end,
	.kinds = {EVENT_RAW_STACK, EVENT_THREAD, EVENT_EXEC, EVENT_MAPPING, EVENT_UNMAPPED},
	.on_event = on_event,
	.release = release,
};
