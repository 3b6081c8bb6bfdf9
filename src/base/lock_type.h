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
	LOCK_TYPE_PYTHON, /* threading.Lock or RLock */
	LOCK_TYPE_PARKING_LOT,
	LOCK_TYPE_MONITOR,
	LOCK_TYPE_JAVA,
	LOCK_TYPE_FILE,	     /* flock, POSIX or OFD; its object is the inode */
	LOCK_TYPE_SEMAPHORE, /* of System V */
	LOCK_TYPES,
};

static inline bool lock_is_java(enum lock_type type)
{
	return type == LOCK_TYPE_MONITOR || type == LOCK_TYPE_JAVA;
}

/*
 * Whether a waiter parks on a futex of its own, so that a wait's object does not tell which lock it
 * was for. Python does so from 3.13.
 */
static inline bool lock_parks_each_thread(enum lock_type type)
{
	return lock_is_java(type) || type == LOCK_TYPE_PYTHON || type == LOCK_TYPE_PARKING_LOT;
}
