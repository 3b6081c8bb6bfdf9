/* Running with file capabilities, where the user is less trusted than the process. */
#pragma once

#include <stdbool.h>

/* What `setup --caps` grants, in libcap's notation. Permitted only: privilege_init() raises it. */
#define GRANTED_CAPABILITIES "cap_syslog,cap_perfmon,cap_bpf=p"

/*
 * The first thing that main() does. With file capabilities it puts them into effect, and hides
 * all but a few harmless environment variables from hookline and its libraries.
 */
void privilege_init(void);

/*
 * For a child that is about to exec a user's command: gives up the file capabilities, and brings
 * back the environment that hookline was started with. False if the capabilities remain.
 */
bool privilege_leave(void);
