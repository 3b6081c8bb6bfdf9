/* Runs the test and bench probes, and reports on them in bpftrace's layout. */
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/if_ether.h>

#include "base/units.h"
#include "output/formats.h"
#include "script/runtime/runtime.h"

enum { NAME_WIDTH = 40, TIME_WIDTH = 15, MOST_REPEATS = 1 << 24 };

#define LEAST_BENCH_NS (10 * NS_PER_MS)

struct trial {
	const struct program *program;
	const char *name;
	uint32_t repeats;
	uint64_t each_ns;
	bool has_errors; /* from errorf(), assert() or exit() with a status */
	bool has_passed;
	char *output;
};

struct trials {
	struct trial *items;
	size_t count;
	size_t capacity;
};

static int repeat_program(struct trial *trial)
{
	char packet[2 * ETH_HLEN] = "";
	LIBBPF_OPTS(bpf_test_run_opts, options, .data_in = packet, .data_size_in = sizeof(packet),
		    .repeat = (int)trial->repeats);
	int code = bpf_prog_test_run_opts(trial->program->fd, &options);

	trial->each_ns = options.duration;
	return code;
}

static int time_program(struct trial *trial)
{
	uint64_t start_ns = clock_now_ns();
	int code = program_trigger(trial->program);

	trial->each_ns = clock_now_ns() - start_ns;
	return code;
}

/* What it prints goes to its output. */
static int run_trial(struct runtime *runtime, struct trial *trial, struct error *err)
{
	struct run_options options = runtime->options;
	volatile struct script_state *state = runtime->state;
	uint64_t lost_before = state->lost_events;
	size_t size_bytes;

	free(trial->output);
	trial->output = NULL;
	FILE *capture = open_memstream(&trial->output, &size_bytes);

	if (!capture)
		return error_system(err, errno, "cannot keep the output of %s", trial->name);
	runtime->options.out = runtime->options.messages = capture;
	runtime->options.is_json = false;
	runtime->errors = state->returned = state->exit_status = state->has_exited = 0;
	int code = trial->repeats ? repeat_program(trial) : time_program(trial);

	events_perform_all(runtime);
	fclose(capture);
	runtime->options = options;
	/* Nobody misses what a benchmark prints. */
	if (trial->repeats)
		state->lost_events = lost_before;
	trial->has_errors = runtime->errors || state->exit_status;
	trial->has_passed = !trial->has_errors && !state->returned;
	return code ? error_system(err, code, "cannot run %s", trial->name) : 0;
}

static void start_json(FILE *out, const char *type, const struct trial *trial)
{
	fprintf(out, "{\"type\": \"%s\", \"data\": {", type);
	json_write_string(out, trial->name);
}

static void print_test(const struct run_options *options, const struct trial *trial)
{
	FILE *out = options->out;
	size_t length = strlen(trial->output);

	if (options->is_json) {
		start_json(out, "test_result", trial);
		fprintf(out, ": {\"duration\": %lu, \"passed\": %s, \"output\": ", trial->each_ns,
			trial->has_passed ? "true" : "false");
		json_write_string(out, trial->output);
		fputs("}}}\n", out);
		return;
	}
	fprintf(out, "[ RUN      ] %s\n", trial->name);
	if (!trial->has_passed && length)
		fprintf(out, "%s%s", trial->output, trial->output[length - 1] == '\n' ? "" : "\n");
	fprintf(out, "[%s] %s (%lu ns)\n", trial->has_passed ? "       OK " : "  FAILED  ",
		trial->name, trial->each_ns);
}

static const char *tests_word(size_t count)
{
	return count == 1 ? "test" : "tests";
}

static void print_summary(FILE *out, const struct trials *trials, size_t failures)
{
	size_t passes = trials->count - failures;

	fprintf(out, "[==========] %zu %s ran.\n", trials->count, tests_word(trials->count));
	fprintf(out, "[  PASSED  ] %zu %s.\n", passes, tests_word(passes));
	if (failures)
		fprintf(out, "[  FAILED  ] %zu %s, listed below:\n", failures,
			tests_word(failures));
	vec_for_each(trial, trials)
		if (!trial->has_passed)
			fprintf(out, "[  FAILED  ] %s\n", trial->name);
}

static int run_tests(struct runtime *runtime, struct trials *trials, struct error *err)
{
	const struct run_options *options = &runtime->options;
	int failures = 0;

	if (!options->is_json)
		fprintf(options->out, "[==========] Running %zu tests.\n", trials->count);
	vec_for_each(trial, trials) {
		if (run_trial(runtime, trial, err) < 0)
			return -1;
		print_test(options, trial);
		failures += !trial->has_passed;
	}
	if (!options->is_json)
		print_summary(options->out, trials, failures);
	return failures;
}

static int run_bench(struct runtime *runtime, struct trial *trial, struct error *err)
{
	for (trial->repeats = 1;; trial->repeats *= 8) {
		if (run_trial(runtime, trial, err) < 0)
			return -1;
		if (!trial->has_passed || trial->repeats >= MOST_REPEATS ||
		    trial->each_ns * trial->repeats >= LEAST_BENCH_NS)
			return 0;
	}
}

static void print_bench(const struct run_options *options, const struct trial *trial, int width)
{
	if (options->is_json) {
		start_json(options->out, "benchmark_result", trial);
		fprintf(options->out, ": {\"average\": %lu, \"iters\": %u}}}\n", trial->each_ns,
			trial->repeats);
	} else {
		fprintf(options->out, "%-*s %-*lu%u\n", width, trial->name, TIME_WIDTH,
			trial->each_ns, trial->repeats);
	}
}

static void print_bench_heading(FILE *out, int width)
{
	int length =
		fprintf(out, "%-*s %-*sIterations\n", width, "Benchmark", TIME_WIDTH, "Time(ns)");

	for (int i = 1; i < length; i++)
		putc('-', out);
	putc('\n', out);
}

/* One that returns a number other than zero is left out. */
static int run_benches(struct runtime *runtime, struct trials *trials, struct error *err)
{
	int width = NAME_WIDTH;
	int failures = 0;

	vec_for_each(trial, trials)
		width = (int)max_u64(width, strlen(trial->name));
	if (!runtime->options.is_json)
		print_bench_heading(runtime->options.out, width);
	vec_for_each(trial, trials) {
		if (run_bench(runtime, trial, err) < 0)
			return -1;
		if (trial->has_passed)
			print_bench(&runtime->options, trial, width);
		if (trial->has_errors)
			script_warn(runtime->script, "bench:%s failed: %.*s", trial->name,
				    (int)strcspn(trial->output, "\n"), trial->output);
		failures += trial->has_errors;
	}
	return failures;
}

int trials_run(struct runtime *runtime, struct error *err)
{
	struct trials trials = {0};

	vec_for_each(program, &runtime->script->programs) {
		const struct point *point = (*program)->points.items[0];

		if (point->provider == &test_provider || point->provider == &bench_provider)
			vec_push(&trials, (struct trial){.program = *program,
							 .name = strchr(point->name, ':') + 1});
	}
	int failures = (runtime->script->options.mode == SCRIPT_TEST ? run_tests : run_benches)(
		runtime, &trials, err);

	vec_for_each(trial, &trials)
		free(trial->output);
	vec_free(&trials);
	return failures;
}
