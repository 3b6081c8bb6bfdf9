#include "capture/privilege.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/capability.h>
#include <unistd.h>

#include "base/file.h"

/* Both stay empty unless the kernel has given this process more than its user has. */
static VEC(char *) users_environment;
static VEC(char *) own_environment;

static bool is_harmless(const char *variable)
{
	static const char *const names[] = {"TERM=", "COLUMNS=", "LINES=", "NO_COLOR=", "PATH="};

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		if (strncmp(variable, names[i], strlen(names[i])) == 0)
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

bool privilege_leave(void)
{
	if (!users_environment.count)
		return true;
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	environ = users_environment.items;
	return capset(&header, none) == 0;
}
