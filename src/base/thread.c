#include "base/thread.h"

#include <sched.h>
#include <signal.h>

bool thread_has_spare_cpu(void)
{
	cpu_set_t allowed;

	/* It fails where there are more CPUs than the set holds. */
	return sched_getaffinity(0, sizeof(allowed), &allowed) != 0 || CPU_COUNT(&allowed) > 1;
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
