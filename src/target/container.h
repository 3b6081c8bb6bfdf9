/* Finds a container's cgroup from the cgroup tree and its engine's files. No daemon is asked. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/*
 * Returns the folder of the running container or pod that has this name, id or beginning of an id,
 * for the caller to free, or NULL. Every file is looked for under root, which is "" for this
 * machine.
 */
char *container_find(const char *root, const char *wanted, struct error *err);

/*
 * The name of the container that the cgroup with this path belongs to, for the caller to free, or
 * NULL. In Kubernetes that is NAMESPACE/POD/CONTAINER. An engine can start a container before it
 * has written the name down, so may_follow says whether it is worth asking again.
 */
char *container_name_of(const char *root, const char *cgroup, bool *may_follow);

/* Between container.c and container_engines.c. */

enum { SHORT_ID_DIGITS = 12 };

struct container {
	char *id;
	struct strings names; /* the fullest first */
	char *pod;	      /* NAMESPACE/POD, or NULL */
	char *folder;	      /* of its cgroup, or NULL if it is not running */
	bool is_pod;	      /* it stands for all the containers of one */
};

struct containers {
	const char *root;
	const char *only_id; /* if not NULL, only this one's name is wanted */
	VEC(struct container) all;
	bool was_denied; /* some engine's files could not be read */
};

/* The one with this id, which is added if it is new. It moves when another is added. */
struct container *containers_get(struct containers *containers, const char *id) NEVER_NULL;
void containers_read_engines(struct containers *containers);
