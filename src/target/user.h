/* The user that started commands run as, with --run-as. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A zeroed one is hookline's own user. */
struct user {
	char *name;
	char *home;
	char *shell;
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	int group_count;
};

/* Looks up a name or a user id, and fails unless hookline may become that user. NULL is its own. */
int user_find(struct user *account, const char *user, struct error *err);
/*
 * For a child that is about to exec: takes the user's ids and groups, and sets HOME, USER, LOGNAME
 * and SHELL. Returns 0, or -1 with errno set.
 */
int user_become(const struct user *account);
void user_free(struct user *account);
