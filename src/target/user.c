#include "target/user.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"
#include "target/privilege.h"

static const struct passwd *look_up(const char *user)
{
	const struct passwd *entry = getpwnam(user);
	uint64_t uid;

	return !entry && parse_count(user, &uid) && uid < UINT32_MAX ? getpwuid((uid_t)uid) : entry;
}

static void find_groups(struct user *account)
{
	/* A call with too little room says how much is needed. */
	for (account->group_count = 1;; free(account->groups)) {
		account->groups = mem_array(account->group_count, sizeof(*account->groups));
		if (getgrouplist(account->name, account->gid, account->groups,
				 &account->group_count) >= 0)
			return;
	}
}

int user_find(struct user *account, const char *user, struct error *err)
{
	*account = (struct user){0};
	if (!user)
		return 0;
	const struct passwd *entry = look_up(user);

	if (!entry)
		return error_set(err, "cannot run commands as %s: there is no such user", user);
	if (entry->pw_uid == getuid() && entry->pw_uid == geteuid())
		return 0;
	if (geteuid() != 0) {
		error_set(err, "cannot run commands as %s: only root may change user", user);
		return error_hint(err, "run it with sudo");
	}
	*account = (struct user){
		.name = mem_string(entry->pw_name),
		.home = mem_string(entry->pw_dir),
		.shell = mem_string(*entry->pw_shell ? entry->pw_shell : "/bin/sh"),
		.uid = entry->pw_uid,
		.gid = entry->pw_gid,
	};
	find_groups(account);
	return 0;
}

int user_become(const struct user *account)
{
	if (!account->name)
		return 0;
	if (setgroups(account->group_count, account->groups) != 0 || setgid(account->gid) != 0 ||
	    setuid(account->uid) != 0 || (account->uid && !privilege_drop_all()))
		return -1;
	/* These name root's own files, which the user could not open. */
	unsetenv("MAIL");
	unsetenv("XDG_RUNTIME_DIR");
	if (setenv("HOME", account->home, true) != 0 || setenv("USER", account->name, true) != 0 ||
	    setenv("LOGNAME", account->name, true) != 0)
		return -1;
	return setenv("SHELL", account->shell, true);
}

void user_free(struct user *account)
{
	free(account->name);
	free(account->home);
	free(account->shell);
	free(account->groups);
	*account = (struct user){0};
}
