#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static _Atomic pid_t pipeline[MAX_PIPELINE_THREADS];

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

void thread_enter_pipeline(void)
{
	replace_in_pipeline(0, gettid());
}

void thread_leave_pipeline(void)
{
	replace_in_pipeline(gettid(), 0);
}

pid_t thread_in_pipeline(unsigned index)
{
	return pipeline[index];
}

bool thread_has_spare_cpu(void)
{
	unsigned busy = 1;

	for (unsigned i = 0; i < MAX_PIPELINE_THREADS; i++)
		busy += pipeline[i] != 0;
	return busy < thread_cpu_count();
}
