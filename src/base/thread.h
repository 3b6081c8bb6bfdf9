/* Threads for work in the background. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

/* Whether the calling thread may use more than one CPU, so that another can work beside it. */
bool thread_has_spare_cpu(void);

/* Starts a named thread that takes no signals. */
int start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
		 struct error *err);
