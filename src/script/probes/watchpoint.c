/* watchpoint: reads, writes or execution at an address, through the CPU's debug registers. */
#include <errno.h>
#include <linux/hw_breakpoint.h>

#include "script/probes/probe.h"

#if defined(__aarch64__)
enum { INSTRUCTION_LENGTH = HW_BREAKPOINT_LEN_4 };
#else
enum { INSTRUCTION_LENGTH = sizeof(long) };
#endif

static void find_watchpoint(struct script *script, struct probe_search *search)
{
	static const uint32_t accesses[] = {HW_BREAKPOINT_R, HW_BREAKPOINT_W, HW_BREAKPOINT_RW,
					    HW_BREAKPOINT_RW, HW_BREAKPOINT_X};

	if (search->is_listing)
		return;
	int length = word_index("1 2 4 8", search->parts[1]);
	int mode = word_index("r w rw wr x", search->parts[2]);
	char *end;
	uint64_t address = strtoull(search->parts[0], &end, 0);

	if (*end || !address || length < 0 || mode < 0)
		fail(script, search->at,
		     "expected an address, 1, 2, 4 or 8 bytes, and r, w, rw or x, as in %s",
		     search->provider->form);
	search_add(script, search, "%#lx:%s:%s", address, search->parts[1], search->parts[2])
		->sampler = (struct perf_event_attr){
		.type = PERF_TYPE_BREAKPOINT,
		.sample_period = 1,
		.bp_type = accesses[mode],
		.bp_addr = address,
		.bp_len = accesses[mode] == HW_BREAKPOINT_X ? INSTRUCTION_LENGTH : 1 << length};
}

/* A user address means something in one process only, so with a command it is the command's. */
static int attach(struct script *script, const struct point *point, int program_fd,
		  struct attachments *attachments, struct error *err)
{
	pid_t pid = point_process(script, point);
	int status = pid ? attach_sampler_to(attachments, program_fd, &point->sampler, pid, err)
			 : attach_sampler(attachments, program_fd, &point->sampler, err);

	if (status < 0 && err->code == ENOSPC)
		return error_set(err, "the CPU has no debug register left for it");
	if (status < 0 && err->code == EINVAL)
		return error_set(err, "the address must be a multiple of the length, and x86 "
				      "watches reads only together with writes (rw)");
	return status;
}

const struct provider watchpoint_provider = {
	.names = "watchpoint w",
	.form = "watchpoint:0x10000000:8:rw",
	.least_parts = 3,
	.most_parts = 3,
	.program_type = BPF_PROG_TYPE_PERF_EVENT,
	.find = find_watchpoint,
	.attach = attach,
};
