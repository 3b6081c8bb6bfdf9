#include "target/privilege.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/file.h"

/* Both stay empty unless the kernel has given this process more than its user has. */
static VEC(char *) users_environment;
static VEC(char *) own_environment;

static bool is_harmless(const char *variable)
{
	static const char *const names[] = {"TERM=", "COLUMNS=", "LINES=", "NO_COLOR=", "PATH="};

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		if (starts_with(variable, names[i]))
			return true;
	return false;
}

/* Where the kernel put the environment's strings: fields 50 and 51 of /proc/self/stat. */
static bool find_environment(char **start, char **end)
{
	char line[2048];
	char *field =
		file_read_line("/proc/self/stat", line, sizeof(line)) ? strrchr(line, ')') : NULL;

	for (int number = 2; field && number < 50; number++)
		field = strchr(field + 1, ' ');
	if (!field)
		return false;
	*start = (char *)strtoul(field, &field, 10);
	*end = (char *)strtoul(field, NULL, 10);
	return *start && *end;
}

/*
 * The dynamic loader has already taken LD_LIBRARY_PATH, TMPDIR and others off the list. The
 * traced command needs them, and their text is still in place.
 */
static void remember_environment(void)
{
	char *text;
	char *end;

	if (find_environment(&text, &end)) {
		for (; text < end; text += strlen(text) + 1)
			if (strchr(text, '='))
				vec_push(&users_environment, text);
	} else {
		for (char **variable = environ; *variable; variable++)
			vec_push(&users_environment, *variable);
	}
	vec_push(&users_environment, NULL);
}

void privilege_init(void)
{
	if (!getauxval(AT_SECURE))
		return;
	remember_environment();
	for (char **variable = environ; *variable; variable++)
		if (is_harmless(*variable))
			vec_push(&own_environment, *variable);
	vec_push(&own_environment, NULL);
	environ = own_environment.items;

	/* If this fails, loading a probe will name the capability that is missing. */
	cap_t held = cap_get_proc();

	if (held && cap_fill(held, CAP_EFFECTIVE, CAP_PERMITTED) == 0)
		cap_set_proc(held);
	cap_free(held);
}

bool privilege_drop_all(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	return capset(&header, none) == 0;
}

bool privilege_leave(void)
{
	if (!users_environment.count)
		return true;
	environ = users_environment.items;
	return privilege_drop_all();
}

bool privilege_ask_without_admin(bool (*question)(void))
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];
	struct __user_cap_data_struct fewer[_LINUX_CAPABILITY_U32S_3];

	if (capget(&header, held) != 0)
		return false;
	memcpy(fewer, held, sizeof(held));
	fewer[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	bool answer = capset(&header, fewer) == 0 && question();

	capset(&header, held);
	return answer;
}

static uint64_t find_needed(uint64_t held, unsigned uses)
{
	static const struct {
		unsigned use; /* 0: reading the targets */
		int capability;
		int stand_in; /* what serves where that is not held, as on older kernels; or 0 */
	} needs[] = {
		{0, CAP_BPF, CAP_SYS_ADMIN},
		{0, CAP_PERFMON, CAP_SYS_ADMIN},
		{0, CAP_CHECKPOINT_RESTORE, CAP_SYS_ADMIN}, /* opens /proc/PID/map_files */
		{0, CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE},
		{0, CAP_SYS_PTRACE},
		{0, CAP_SYSLOG},
		{USE_FILES, CAP_DAC_OVERRIDE},
		{USE_FILES, CAP_CHOWN},
		{USE_FILES, CAP_FOWNER},
		{USE_SIGNALS, CAP_KILL},
		{USE_UPROBES, CAP_SYS_ADMIN},
		{USE_PRIORITY, CAP_SYS_NICE},
	};
	uint64_t needed = 0;

	for (size_t i = 0; i < ARRAY_COUNT(needs); i++) {
		if (needs[i].use & ~uses)
			continue;
		needed |= 1ULL << needs[i].capability;
		if (needs[i].stand_in && !(held >> needs[i].capability & 1))
			needed |= 1ULL << needs[i].stand_in;
	}
	return needed & held;
}

void privilege_keep_for(unsigned uses)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	/* Or root would get everything back with an exec. */
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (capget(&header, sets) != 0)
		return;
	uint64_t kept = find_needed(sets[0].effective | (uint64_t)sets[1].effective << 32, uses);

	for (size_t i = 0; i < ARRAY_COUNT(sets); i++, kept >>= 32)
		sets[i] = (struct __user_cap_data_struct){.effective = kept, .permitted = kept};
	capset(&header, sets);
}
