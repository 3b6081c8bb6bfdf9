#include "base/thread.h"

#include <signal.h>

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
