/* The least that tracing syscalls with BPF can cost: two empty programs, attached until a signal.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <unistd.h>

static int attach_empty(const char *tracepoint)
{
	static const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
					       {.code = BPF_JMP | BPF_EXIT}};
	int type_id = libbpf_find_vmlinux_btf_id(tracepoint, BPF_TRACE_RAW_TP);
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP,
		    .attach_btf_id = type_id);
	int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty", "GPL", code, 2, &options);

	return program < 0 ? program : bpf_raw_tracepoint_open(NULL, program);
}

int main(void)
{
	if (attach_empty("sys_enter") < 0 || attach_empty("sys_exit") < 0) {
		perror("floor");
		return 1;
	}
	return pause();
}
