#include "record/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/units.h"
#include "probe/bpf_support.h"
#include "probe/kfuncs.h"
#include "probe/loader.h"
#include "probe/preempt_count.h"
#include "trace/syscalls.h"

extern const char recorder_object[], recorder_object_end[];
extern const char legacy_recorder_object[], legacy_recorder_object_end[];

struct bpf_map *programs_map(const struct programs *programs, const char *name)
{
	return bpf_object__find_map_by_name(programs->object, name);
}

struct bpf_program *programs_find(const struct programs *programs, const char *name)
{
	return bpf_object__find_program_by_name(programs->object, name);
}

int programs_fd(const struct programs *programs, const char *name)
{
	return bpf_program__fd(programs_find(programs, name));
}

/* It takes a trampoline, which not every kernel or architecture has, and Linux 5.17's helpers. */
static bool can_hook_return(const struct programs *programs, const char *function)
{
	int id = btf__find_by_name_kind(programs->support.btf, function, BTF_KIND_FUNC);

	if (programs->is_legacy || id < 0 ||
	    !kernel_has_function(&programs->support, "get_func_ret"))
		return false;
	int fd = loader_load_empty(BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT, id);
	int link = fd < 0 ? -1 : bpf_raw_tracepoint_open(NULL, fd);

	if (link >= 0)
		close(link);
	if (fd >= 0)
		close(fd);
	return link >= 0;
}

static bool is_available(const struct programs *programs, const struct hook *hook)
{
	if (hook->function)
		return programs->can_hook_returns &&
		       kernel_has_function(&programs->support, hook->function);
	return !hook->tracepoint || kernel_has_tracepoint(&programs->support, hook->tracepoint);
}

static bool is_wanted(const struct programs *programs, const struct hook *hook)
{
	uint32_t groups = programs->config.groups;

	if (hook->is_detail && (groups & CALL_GROUPS) == EVENTS_LIGHT)
		return false;
	return hook->groups & groups && !(hook->unless_groups & groups) &&
	       (programs->is_legacy || !hook->is_legacy) && hook_applies(hook, &programs->support);
}

static int drop_unavailable(struct programs *programs, struct strings *warnings, struct error *err)
{
	const char *last_missed = "";

	for (const struct hook *hook = recorder_hooks; hook->program; hook++) {
		if (!is_wanted(programs, hook) || is_available(programs, hook) ||
		    hook->weight == HOOK_OPTIONAL)
			continue;
		if (hook->weight == HOOK_ESSENTIAL && hook->groups & EVENTS_THREADS)
			return error_set(
				err, "this kernel lacks the %s tracepoint, which hookline needs",
				hook->tracepoint);
		if (hook->weight == HOOK_ESSENTIAL)
			programs->config.groups &= ~hook->groups;
		if (strcmp(hook->gives, last_missed) != 0)
			strings_add(warnings,
				    "this kernel lacks the %s tracepoint, so %s are not recorded",
				    hook->tracepoint, hook->gives);
		last_missed = hook->gives;
	}
	return 0;
}

/* Without either way to see reads and writes, a light recording has no use for arrivals. */
static void choose_transfers(struct programs *programs, struct strings *warnings)
{
	if (!(programs->config.groups & EVENTS_TRANSFERS))
		return;
	bool has_tracepoints = kernel_has_tracepoint(&programs->support, "sock_recv_length");

	if (!has_tracepoints || kernel_has_function(&programs->support, "kernel_sendpage"))
		programs->can_hook_returns = can_hook_return(programs, "tcp_recvmsg");
	if (has_tracepoints || programs->can_hook_returns)
		return;
	programs->config.groups &=
		~(EVENTS_TRANSFERS | EVENTS_SOCKETS | EVENTS_MESSAGES | EVENTS_TLS);
	strings_add(warnings, "this kernel gives no requests with --light (that takes Linux 6.3, "
			      "or 5.17 with fexit): drop --light to have them");
}

static void configure(struct programs *programs)
{
	struct recorder_config *config = &programs->config;
	struct preempt_count count = preempt_count_find(&programs->support);

	config->preempt_count_offset = count.offset;
	config->softnet_offset = count.softnet_offset;
	config->hard_irq_mask = count.hard_irq_mask;
	config->can_disable_preemption =
		!programs->is_legacy &&
		kernel_has_function(&programs->support, "bpf_preempt_disable");
	config->can_cast =
		!programs->is_legacy && kernel_has_function(&programs->support, "bpf_rdonly_cast");
	/* The cast came in the same release as look-ups that do not fail. */
	config->can_storage_be_busy = !programs->is_legacy && !config->can_cast;
	if (getrandom(&config->address_key, sizeof(config->address_key), 0) < 0)
		config->address_key = clock_now_ns();
	syscall_roles(ARCH_NATIVE, config->roles);
}

static struct bpf_object *open_object(const struct programs *programs)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "hookline",
		    .btf_custom_path = loader_btf_file());
	const char *start = programs->is_legacy ? legacy_recorder_object : recorder_object;
	const char *end = programs->is_legacy ? legacy_recorder_object_end : recorder_object_end;
	void *linked =
		kfuncs_link(start, end - start, programs->is_legacy ? NULL : programs->support.btf);
	struct bpf_object *object = bpf_object__open_mem(linked, end - start, &options);

	free(linked);
	return object;
}

int programs_open(struct programs *programs, uint32_t groups, struct strings *warnings,
		  struct error *err)
{
	struct bpf_program *program;

	*programs = (struct programs){.config.groups = groups | EVENTS_THREADS};
	loader_prepare();
	if (loader_check_privileges(err) < 0)
		return loader_explain(err, EPERM, "load BPF programs");
	if (bpf_support_check(&programs->is_legacy, err) < 0)
		return -1;
	/* The usual build needs the kernel itself to know its types. */
	programs->is_legacy |= loader_btf_file() != NULL;
	if (kernel_support_load(&programs->support, err) < 0)
		return -1;
	choose_transfers(programs, warnings);
	if (drop_unavailable(programs, warnings, err) < 0)
		return -1;
	programs->object = open_object(programs);
	if (!programs->object)
		return loader_explain(err, errno, "open the built-in BPF programs");
	bpf_object__for_each_program(program, programs->object)
		bpf_program__set_autoload(program, false);
	for (const struct hook *hook = recorder_hooks; hook->program; hook++) {
		if (!is_wanted(programs, hook) || !is_available(programs, hook))
			continue;
		bpf_program__set_autoload(programs_find(programs, hook->program), true);
		vec_push(&programs->hooks, hook);
	}
	configure(programs);
	return 0;
}

void programs_drop(struct programs *programs, uint32_t groups)
{
	size_t kept = 0;

	programs->config.groups &= ~groups;
	vec_for_each(hook, &programs->hooks) {
		if ((*hook)->groups & programs->config.groups)
			programs->hooks.items[kept++] = *hook;
		else
			bpf_program__set_autoload(programs_find(programs, (*hook)->program), false);
	}
	programs->hooks.count = kept;
}

/* With types that do not fit, programs load and then read the wrong memory. */
static int identify_self(const struct programs *programs, struct error *err)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);
	int code = bpf_prog_test_run_opts(programs_fd(programs, "identify_self"), &options);

	if (code)
		return loader_explain(err, code, "load BPF programs");
	if (options.retval || !programs->is_legacy)
		return 0;
	if (!loader_btf_file())
		return error_set(err, "cannot find a thread's registers in this kernel");
	error_set(err, "the types in '%s' are not those of the running kernel", loader_btf_file());
	return error_hint(err, "the file must be for the very build that uname -rv names");
}

int programs_load(struct programs *programs, struct error *err)
{
	kernel_support_free(&programs->support);
	int code = bpf_map__set_initial_value(programs_map(programs, ".rodata.config"),
					      &programs->config, sizeof(programs->config));

	if (code == 0)
		code = bpf_object__load(programs->object);
	return code ? loader_explain(err, code, "load BPF programs") : identify_self(programs, err);
}

static int hook_into(struct programs *programs, struct attachments *attachments, const char *name,
		     const char *tracepoint, struct error *err)
{
	const struct bpf_program *program = programs_find(programs, name);
	bool is_typed = bpf_program__type(program) == BPF_PROG_TYPE_TRACING;

	if (attach_raw(attachments, bpf_program__fd(program), is_typed ? NULL : tracepoint, err) <
	    0)
		return error_system(err, err->code, "cannot attach to the %s tracepoint",
				    tracepoint);
	return 0;
}

int programs_hook(struct programs *programs, const char *name, const char *tracepoint,
		  struct error *err)
{
	return hook_into(programs, &programs->attachments, name, tracepoint, err);
}

int programs_sample(struct programs *programs, const char *name, uint64_t counter, uint64_t period,
		    struct error *err)
{
	return programs_sample_into(programs, &programs->attachments, name, counter, period, err);
}

int programs_sample_into(struct programs *programs, struct attachments *attachments,
			 const char *name, uint64_t counter, uint64_t period, struct error *err)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = counter,
		.sample_period = period,
		.sample_type = counter == PERF_COUNT_SW_PAGE_FAULTS ? PERF_SAMPLE_ADDR : 0,
	};

	if (attach_sampler(attachments, programs_fd(programs, name), &attr, err) == 0)
		return 0;
	if (err->code == EACCES)
		error_hint(
			err,
			"run it with sudo, or open perf events to every user: sudo hookline setup --kernel");
	return -1;
}

static int attach_hooks(struct programs *programs, bool is_detail, struct error *err)
{
	vec_for_each(hook, &programs->hooks) {
		const char *place = (*hook)->tracepoint ?: (*hook)->function;

		if (place &&
		    is_detail == ((*hook)->is_detail && programs->config.groups & EVENTS_LIGHT) &&
		    hook_into(programs,
			      is_detail ? &programs->detail_attachments : &programs->attachments,
			      (*hook)->program, place, err) < 0)
			return -1;
	}
	return 0;
}

int programs_attach(struct programs *programs, struct error *err)
{
	return attach_hooks(programs, false, err);
}

int programs_attach_detail(struct programs *programs, struct error *err)
{
	return attach_hooks(programs, true, err);
}

int programs_copy_with_cookie(const struct programs *programs, const char *name, uint32_t cookie,
			      struct error *err)
{
	const struct bpf_program *program = programs_find(programs, name);
	size_t count = bpf_program__insn_cnt(program);
	struct bpf_insn *code = mem_copy(bpf_program__insns(program), count * sizeof(*code));

	for (size_t i = 0; i < count; i++)
		if (code[i].code == (BPF_ALU64 | BPF_MOV) && code[i].imm == COOKIE_PLACEHOLDER)
			code[i].imm = (int32_t)cookie;
	int fd = bpf_prog_load(bpf_program__type(program), name, "GPL", code, count, NULL);

	free(code);
	return fd < 0 ? loader_explain(err, fd, "load a probe's program") : fd;
}

void programs_close(struct programs *programs)
{
	attachments_close(&programs->attachments);
	attachments_close(&programs->detail_attachments);
	bpf_object__close(programs->object);
	kernel_support_free(&programs->support);
	vec_free(&programs->hooks);
}

int programs_run(const struct programs *programs, const char *name, int cpu)
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU,
		    .cpu = cpu < 0 ? 0 : cpu);

	return bpf_prog_test_run_opts(programs_fd(programs, name), &options);
}

int programs_call(const struct programs *programs, const char *name,
		  const uint64_t arguments[PROGRAM_ARGUMENTS])
{
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments,
		    .ctx_size_in = PROGRAM_ARGUMENTS * sizeof(*arguments));

	return bpf_prog_test_run_opts(programs_fd(programs, name), &options);
}

/* The next two return 0 or an errno. */
static int list_by_steps(const struct programs *programs, const char *name, struct bytes *output)
{
	int fd = bpf_map__fd(programs_map(programs, "listings"));
	struct listing_state listing = {0};
	int code = bpf_map_update_elem(fd, &(uint32_t){0}, &listing, BPF_ANY);

	while (!code && !listing.is_done) {
		code = programs_run(programs, name, -1);
		code = code ? code : bpf_map_lookup_elem(fd, &(uint32_t){0}, &listing);
		if (!code && listing.size_bytes)
			bytes_add(output, listing.bytes, listing.size_bytes);
	}
	return -code;
}

static int list_by_iterator(const struct programs *programs, const char *name, struct bytes *output)
{
	int link = bpf_link_create(programs_fd(programs, name), 0, BPF_TRACE_ITER, NULL);
	int fd = link < 0 ? link : bpf_iter_create(link);
	int code = fd < 0 ? errno : 0;

	while (!code) {
		vec_reserve(output, output->count + 64 * KIB);
		ssize_t got = read(fd, output->items + output->count, 64 * KIB);

		if (got == 0)
			break;
		if (got > 0)
			output->count += (size_t)got;
		else if (errno != EINTR && errno != EAGAIN)
			code = errno;
	}
	if (fd >= 0)
		close(fd);
	if (link >= 0)
		close(link);
	return code;
}

int programs_iterate(const struct programs *programs, const char *name, struct bytes *output,
		     struct error *err)
{
	int code = (programs->is_legacy ? list_by_steps : list_by_iterator)(programs, name, output);

	return code ? loader_explain(err, code, "list the target's threads and sockets") : 0;
}

uint64_t programs_missed_runs(const struct programs *programs)
{
	struct bpf_program *program;
	uint64_t missed = 0;

	bpf_object__for_each_program(program, programs->object)
		if (bpf_program__autoload(program))
			missed += loader_missed_runs(bpf_program__fd(program));
	return missed;
}
