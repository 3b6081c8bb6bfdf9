/* Threads for work in the background. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/error.h"

/* How many CPUs the calling thread may use. */
unsigned thread_cpu_count(void);

/* Starts a named thread that takes no signals. */
int start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
		 struct error *err);

/* The threads that events pass through beside the main one, and that need its priority. */
enum { MAX_PIPELINE_THREADS = 32 };

/* It counts at once, as it may need that priority to run at all. It must leave before its end. */
int start_pipeline_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
			  struct error *err);
void thread_leave_pipeline(void);
unsigned thread_pipeline_count(void);
/* Whether they and the main one leave a CPU for another. */
bool thread_has_spare_cpu(void);
/* The id of one of them, or 0. */
pid_t thread_in_pipeline(unsigned index);
