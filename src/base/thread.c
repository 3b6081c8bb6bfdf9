#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static _Atomic pid_t pipeline[MAX_PIPELINE_THREADS];
/* Keeps a thread from leaving the pipeline before it has been entered. */
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;

unsigned thread_cpu_count(void)
{
	cpu_set_t allowed;

	/* It fails where there are more CPUs than the set holds. */
	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed)
								    : CPU_SETSIZE;
}

int start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
		 struct error *err)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code)
		return error_system(err, code, "cannot start a thread");
	pthread_setname_np(*thread, name);
	return 0;
}

static void replace_in_pipeline(pid_t before, pid_t after)
{
	for (unsigned i = 0; i < MAX_PIPELINE_THREADS; i++)
		if (atomic_compare_exchange_strong(&pipeline[i], &(pid_t){before}, after))
			return;
}

/* The kernel numbers a thread's CPU clock by the complement of its id, above three bits of type. */
static pid_t id_of(pthread_t thread)
{
	clockid_t clock;

	return pthread_getcpuclockid(thread, &clock) == 0 ? ~clock >> 3 : 0;
}

int start_pipeline_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
			  struct error *err)
{
	pthread_mutex_lock(&start_lock);
	int status = start_thread(thread, name, run, argument, err);

	if (status == 0)
		replace_in_pipeline(0, id_of(*thread));
	pthread_mutex_unlock(&start_lock);
	return status;
}

void thread_leave_pipeline(void)
{
	pthread_mutex_lock(&start_lock);
	replace_in_pipeline(gettid(), 0);
	pthread_mutex_unlock(&start_lock);
}

pid_t thread_in_pipeline(unsigned index)
{
	return pipeline[index];
}

unsigned thread_pipeline_count(void)
{
	unsigned count = 0;

	for (unsigned i = 0; i < MAX_PIPELINE_THREADS; i++)
		count += pipeline[i] != 0;
	return count;
}

bool thread_has_spare_cpu(void)
{
	return 1 + thread_pipeline_count() < thread_cpu_count();
}
