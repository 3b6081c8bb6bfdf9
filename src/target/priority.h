/* The scheduling priority that lets hookline keep up with the events of a saturated machine. */
#pragma once

#include <stdbool.h>

/*
 * Raises the calling thread, and those that it starts later, as far as CAP_SYS_NICE or RLIMIT_NICE
 * allows.
 */
void priority_raise(void);
/* Puts the calling thread back where hookline started. Safe between fork and exec. */
void priority_restore(void);
/*
 * Moves the calling thread, the main one and its pipeline to the lowest real-time priority, or
 * back. It does nothing without CAP_SYS_NICE, or if the user has chosen a scheduling policy.
 */
void priority_set_real_time(bool is_real_time);
