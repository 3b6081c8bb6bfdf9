/* The kinds of lock that a thread can wait for. */
#pragma once

#include <stdbool.h>

enum lock_type {
	LOCK_TYPE_NONE,
	LOCK_TYPE_KERNEL,
	LOCK_TYPE_MUTEX,
	LOCK_TYPE_PI_MUTEX,
	LOCK_TYPE_READ_WRITE,
	LOCK_TYPE_LIBC,
	LOCK_TYPE_INTERPRETER,
	LOCK_TYPE_PYTHON,  /* threading.Lock or RLock */
	LOCK_TYPE_MONITOR, /* its object, and that of the next, is where the waiter parks */
	LOCK_TYPE_JAVA,
	LOCK_TYPE_FILE,	     /* flock, POSIX or OFD; its object is the inode */
	LOCK_TYPE_SEMAPHORE, /* of System V */
	LOCK_TYPES,
};

static inline bool lock_is_java(enum lock_type type)
{
	return type == LOCK_TYPE_MONITOR || type == LOCK_TYPE_JAVA;
}
