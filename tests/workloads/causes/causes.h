/* Each scene plants one cause of slowness. Its healthy twin does the same job without it. */
#pragma once

#include <stdbool.h>

#define US 1000L
#define MS 1000000L

struct scene {
	const char *name;
	void (*play)(void);
};

extern const struct scene lock_scenes[], cpu_scenes[], io_scenes[], net_scenes[];

extern bool is_sick;
extern const char *scene_argument; /* or NULL */

long now_ns(void);
bool is_playing(void);
/* The same, but a sick scene that others keep from the CPU goes on until it has had its share. */
bool is_working(void);
void nap(long duration_ns);
void nap_to_the_end(void);
/* For this long on a CPU. */
void compute(long duration_ns);
/* Nobody joins them: the process ends when the scene returns. Each is given its number. */
void start_threads(int count, void (*work)(long));
void stay_on_this_cpu(void);
/* Returns the result, or exits if it is negative. */
long must(long result);
/* Adds to what the scene knows that its cause has cost. */
void add_cost(long duration_ns);
