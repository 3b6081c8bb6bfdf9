#include "target/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/thread.h"

/*
 * Every thread between the rings and the output must get its turn, however many busy threads share
 * its CPU. This weighs as much as 87 of them, and takes nothing from them while there is no event.
 */
enum { MEASURING_NICENESS = -20 };

static bool is_raised;
static int first_niceness;
static bool has_usual_policy;

void priority_raise(void)
{
	if (is_raised)
		return;
	is_raised = true;
	first_niceness = getpriority(PRIO_PROCESS, 0);
	has_usual_policy = sched_getscheduler(0) == SCHED_OTHER;
	for (int niceness = MEASURING_NICENESS; niceness < first_niceness; niceness++)
		if (setpriority(PRIO_PROCESS, 0, niceness) == 0)
			return;
}

void priority_restore(void)
{
	if (is_raised)
		setpriority(PRIO_PROCESS, 0, first_niceness);
	is_raised = false;
}

/* One that started during a burst of real time has lost the main thread's niceness. */
static void set_pipeline(int policy, const struct sched_param *parameters)
{
	for (unsigned i = 0; i < MAX_PIPELINE_THREADS; i++) {
		pid_t tid = thread_in_pipeline(i);

		if (!tid)
			continue;
		setpriority(PRIO_PROCESS, tid, getpriority(PRIO_PROCESS, getpid()));
		sched_setscheduler(tid, policy, parameters);
	}
}

void priority_set_real_time(bool is_real_time)
{
	int policy = is_real_time ? SCHED_RR | SCHED_RESET_ON_FORK : SCHED_OTHER;
	struct sched_param parameters = {.sched_priority = is_real_time};

	if (!has_usual_policy)
		return;
	/* In this order, the caller cannot be starved halfway. */
	sched_setscheduler(is_real_time ? 0 : getpid(), policy, &parameters);
	set_pipeline(policy, &parameters);
	sched_setscheduler(is_real_time ? getpid() : 0, policy, &parameters);
}
