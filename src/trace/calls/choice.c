#include "trace/calls/choice.h"

#include <fnmatch.h>
#include <string.h>

#include "base/affix.h"
#include "base/text.h"
#include "trace/syscalls.h"

#define SOCKET_CALLS                                                                               \
	"socket*|bind|listen|connect|accept*|get@(sock|peer)name|shutdown|[gs]etsockopt|send*|recv*"

static const struct call_class {
	const char *name;
	const char *pattern;
} classes[] = {
	{"file",
	 "@(open|open@(at|at2|_tree)|creat|execve*|*stat?(64)|*statat*|statx|statfs*|*access*|"
	 "*link?(at)|getcwd|chdir|chroot|mk@(dir|nod)*|rmdir|rename*|*chmod*|*chown*|*utime*|"
	 "truncate*|*xattr*|?(u)mount?(2)|inotify_add_watch)"},
	{"desc", "@(open?(at|at2)|creat|close*|dup*|pipe*|?(p)read?(64|v|v2)|?(p)write?(64|v|v2)|"
		 "*lseek|f@(cntl|stat|sync|datasync|advise|allocate|truncate|lock|ch)*|newfstatat|"
		 "ioctl|getdents*|*poll*|*select*|*fd?(2|4|_*)|sendfile*|*splice|copy_file_range)"},
	{"network", "@(" SOCKET_CALLS ")"},
	{"net", "@(" SOCKET_CALLS ")"},
	{"process", "@(clone*|?(v)fork|execve*|exit*|wait*|*kill|pidfd_send_signal)"},
	{"memory", "@(brk|mmap*|munmap|mremap|*mprotect|madvise|msync|m?(un)lock*|mincore|mbind)"},
	{"signal", "@(?(rt_)sig*|*kill|pause|pidfd_send_signal)"},
};

struct call_abi call_abi_of(enum architecture architecture, unsigned id)
{
	return (struct call_abi){id & SYSCALL_COMPAT ? 4 : 8, architecture == ARCH_ARM64};
}

const struct call_form *call_forms_of(enum architecture architecture, unsigned id)
{
	const char *name = syscall_name(architecture, id);

	return call_forms(name ? name : "", call_abi_of(architecture, id));
}

static int explain_unknown(const char *word, enum architecture architecture, struct error *err)
{
	size_t least = 3;

	error_usage(err, "no syscall matches '%s'", word);
	error_hint(
		err,
		"give names, globs, or %%file, %%desc, %%network, %%process, %%memory, %%signal");
	for (unsigned id = 0; id < SYSCALL_IDS; id++) {
		const char *name = syscall_name(architecture, id);
		size_t distance = name ? text_distance(word, name) : least;

		if (distance < least) {
			least = distance;
			error_hint(err, "did you mean %s?", name);
		}
	}
	return -1;
}

static int mark(const char *word, enum architecture architecture, bool is_marked[SYSCALL_IDS],
		struct error *err)
{
	const char *pattern = strcmp(word, "all") == 0 ? "*" : word;
	bool has_match = false;

	for (size_t i = 0; i < ARRAY_COUNT(classes); i++)
		if (strcmp(word + (*word == '%'), classes[i].name) == 0)
			pattern = classes[i].pattern;
	for (unsigned id = 0; id < SYSCALL_IDS; id++) {
		const char *name = syscall_name(architecture, id);

		if (name && fnmatch(pattern, name, FNM_EXTMATCH) == 0)
			has_match = is_marked[id] = true;
	}
	return has_match ? 0 : explain_unknown(word, architecture, err);
}

static int mark_list(const char *list, enum architecture architecture, bool is_marked[SYSCALL_IDS],
		     struct error *err)
{
	char *copy = mem_string(list);
	char *state = NULL;
	char *word = strtok_r(copy, ", ", &state);
	int status = word ? 0 : explain_unknown(list, architecture, err);

	for (; word && status == 0; word = strtok_r(NULL, ", ", &state))
		status = mark(word, architecture, is_marked, err);
	free(copy);
	return status;
}

int calls_choose(const struct strings *expressions, enum architecture architecture,
		 bool is_chosen[SYSCALL_IDS], struct error *err)
{
	static const char prefix[] = "trace=";
	bool is_wanted[SYSCALL_IDS] = {0};
	bool is_unwanted[SYSCALL_IDS] = {0};
	bool wants_all = true;

	vec_for_each(expression, expressions) {
		const char *list = *expression;

		list += starts_with(list, prefix) ? strlen(prefix) : 0;
		bool excludes = *list == '!';

		wants_all &= excludes;
		if (mark_list(list + excludes, architecture, excludes ? is_unwanted : is_wanted,
			      err) < 0)
			return -1;
	}
	for (unsigned id = 0; id < SYSCALL_IDS; id++)
		is_chosen[id] = (wants_all || is_wanted[id]) && !is_unwanted[id];
	return 0;
}
