/* Threads for work in the background. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/* Starts a named thread that takes no signals. */
int start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
		 struct error *err);
