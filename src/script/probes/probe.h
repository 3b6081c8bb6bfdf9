/* Probes: each kind has a provider, which finds a probe's points and attaches to them. */
#pragma once

#include <linux/bpf.h>

#include "probe/attach.h"
#include "probe/uprobes.h"
#include "script/parse/ast.h"

enum { MAX_PROBE_PARTS = 3 };

/* One place where a program can run. */
struct point {
	const struct provider *provider;
	const char *name;     /* in full, with no wildcard */
	const char *function; /* what func gives, or NULL */
	VEC(struct probe_block *) blocks;
	struct probe probe; /* the first that named it */
	bool is_foreign;    /* it fires in tasks other than the one that it is about */
	bool is_attached;
	const struct error *failure; /* if it could not be attached */

	/* Points with the same layout have the same arguments in the same places. */
	const char *layout;
	struct probe_site site;
	struct binary *binary;
	uint64_t address; /* in the binary, as linked */
	struct uprobe_entry entry;
	bool is_deferred; /* runtime/deferred.c attaches it, process by process */
	/* A uretprobe on return instructions. Its site is then where its calls begin. */
	bool is_paired;
	bool may_miss_returns;
	VEC(struct exit_site) returns;
	/* A raw tracepoint's or an iterator's name, a listed tracepoint's file, or USDT operands.
	 */
	const char *event;
	const struct module_btf *module;
	uint32_t id; /* of a tracepoint, or in BTF */
	struct perf_event_attr sampler;
	uint64_t interval_ns;
};

struct probe_search {
	const struct provider *provider;
	struct position at;
	const char *parts[MAX_PROBE_PARTS]; /* what follows the provider's name */
	size_t part_count;
	bool is_listing; /* a name must be checked, and not left for attaching to find out */
	VEC(struct point *) found;
	struct error why_none; /* if the provider can say */
};

struct probe_arguments {
	struct argument *items;
	size_t count;
	size_t capacity;
};

/* What makes a program run. All but the first are hookline's doing. */
enum trigger {
	TRIGGER_KERNEL,
	TRIGGER_BEGIN,
	TRIGGER_END,
	TRIGGER_INTERVAL,
	TRIGGER_SIGNAL,
	TRIGGER_TEST,
	TRIGGER_BENCH,
	TRIGGER_ITERATOR,
};

struct provider {
	const char *names; /* the first is the one that is shown */
	const char *form;  /* an example, for errors */
	size_t least_parts;
	size_t most_parts;
	enum bpf_prog_type program_type;
	enum bpf_attach_type attach_type;
	enum trigger trigger;
	bool is_return;
	bool has_cookies; /* so its points can share a program */
	void (*find)(struct script *script, struct probe_search *search);
	/* Optional: what argN and retval give, and what args holds. */
	void (*list_values)(struct script *script, struct point *point,
			    struct probe_arguments *out);
	void (*list_fields)(struct script *script, struct point *point,
			    struct probe_arguments *out);
	int (*attach)(struct script *script, const struct point *point, int program_fd,
		      struct attachments *attachments, struct error *err);
};

extern const struct provider begin_provider, end_provider, interval_provider, profile_provider,
	software_provider, hardware_provider, tracepoint_provider, rawtracepoint_provider,
	kprobe_provider, kretprobe_provider, fentry_provider, fexit_provider, uprobe_provider,
	uretprobe_provider, usdt_provider, self_provider, test_provider, bench_provider,
	iterator_provider, watchpoint_provider;

struct machine_code {
	VEC(struct bpf_insn) insns;
	VEC(uint32_t) functions; /* where each begins */
};

/* The blocks of one or more points, compiled together so that they run in source order. */
struct program {
	VEC(struct point *) points;
	struct machine_code code;
	/* The same with while loops as callbacks, for when the verifier cannot follow them. */
	struct machine_code callback_code;
	bool has_while;
	bool loops_by_callback; /* which of the two is being generated */
	/* For probe and func, where points share it: tables of names in the state, by cookie. */
	size_t names_offsets[2];
	size_t name_bytes[2];
	/* For uretprobes: a program that notes their calls, and what the two share. */
	struct program *notes_calls_for;
	size_t first_function_id;
	size_t open_calls_offset; /* of a count in the state for each point, or 0 */
	bool is_multi;		  /* it was loaded for a link that holds many probes */
	bool has_processes;	  /* its deferred points have been set in some */
	int fd;
};

bool kernel_has_helper(enum bpf_func_id helper);

/* Every provider, followed by NULL. */
const struct provider *const *providers_all(void);
const char *provider_name(struct script *script, const struct provider *provider);
/* By any of its names, or NULL. */
const struct provider *provider_find(const char *name);
/* Splits a probe into its provider and parts. */
struct probe_search search_parse(struct script *script, struct probe probe);
/* Adds a point whose name is the provider's, a colon, and what the format gives. */
struct point *search_add(struct script *script, struct probe_search *search, const char *format,
			 ...) PRINTF_LIKE(3);
/* Finds the points, and returns false instead of failing. */
bool search_try(struct script *script, struct probe_search *search);
bool has_wildcard(const char *pattern);
bool wildcard_matches(const char *pattern, const char *name);
/* Sets err to say that there is no such probe, with the nearest that there is. */
void explain_missing(struct script *script, struct probe probe, struct error *err);
/* The one process whose events the point is for, or 0. */
pid_t point_process(const struct script *script, const struct point *point);
/* Fills script->programs, without their code. */
void programs_plan(struct script *script);

/* Helpers that providers share. */
/* Text that belongs to the script, or NULL with script->error set. */
char *script_tracefs_read(struct script *script, struct position at, const char *name);
struct kernel_symbols *script_kernel_symbols(struct script *script);
/* Takes "+OFFSET" off the end of a function's name. */
const char *split_offset(struct script *script, const struct probe_search *search,
			 uint64_t *offset);
void arguments_add_word(struct script *script, struct probe_arguments *out, const char *name,
			int offset);
/* The parameters of a kernel function from the first one on. Returns the offset after them. */
int arguments_from_btf(struct script *script, const struct btf *btf, uint32_t function_id,
		       int first, struct probe_arguments *out);
/* The type that a tracepoint's field is declared with. */
const struct type *tracepoint_field_type(struct script *script, const struct argument *field);
/* A descriptor of its BTF. Returns 0 for NULL, the kernel itself, and a module that has gone. */
int module_open_btf(const struct module_btf *module);
/* If the point is a raw tracepoint, has it loaded so that the verifier knows its arguments. */
void rawtracepoint_take_types(struct script *script, struct point *point);
bool tracepoint_is_foreign(const char *name);
/* The file that a name means, which belongs to the script, or NULL. */
struct uprobe_file *script_open_file(struct script *script, const char *name, struct error *err);
/* Calls find for each file that a probe's path means. */
void search_binaries(struct script *script, struct probe_search *search, const char *path,
		     void (*find)(struct script *, struct probe_search *, struct uprobe_file *,
				  const char *name));
/* Adds the points of "PATH@FILE:LINE[:COLUMN]". */
void search_source_line(struct script *script, struct probe_search *search);
/* Returns false, with the reason in why_none, if the function cannot be probed at that offset. */
bool search_add_user_function(struct script *script, struct probe_search *search,
			      struct uprobe_file *file, const char *path,
			      const struct function *function, uint64_t offset);
/* The struct that ctx points to in an iterator. */
const struct type *iterator_context(struct script *script, const struct point *point);
/* For the points of kprobes, uprobes and USDT. The second takes all of a loaded program's. */
int attach_site(struct script *script, const struct point *point, int program_fd,
		struct attachments *attachments, struct error *err);
int attach_program_to(const struct program *program, pid_t pid, struct attachments *attachments,
		      struct error *err);

/* Where struct pt_regs holds a register, under any of its names, or -1. */
int register_offset(const char *name);
void registers_list_values(struct script *script, struct point *point, struct probe_arguments *out);

/* Returns NULL if the file has no DWARF. */
struct source_index *script_source_index(struct script *script, const struct elf_file *file);
void dwarf_list_parameters(struct script *script, struct point *point, struct probe_arguments *out);

/* A count above zero, which may be written like 1e6 or 1_000. */
bool parse_probe_count(const char *text, uint64_t *count);
int attach_point_sampler(struct script *script, const struct point *point, int program_fd,
			 struct attachments *attachments, struct error *err);
