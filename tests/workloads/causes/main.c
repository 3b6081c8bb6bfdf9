/*
 * plant SCENE sick|healthy MILLISECONDS [ARGUMENT]
 *
 * Prints, as JSON, the cost that the scene measured itself and the kernel's count of the time that
 * its threads waited for a CPU.
 */
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "causes.h"

bool is_sick;
const char *scene_argument;
static long length_ns, end_ns;
static atomic_long cost_ns;

static long read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

long now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

bool is_playing(void)
{
	return now_ns() < end_ns;
}

bool is_working(void)
{
	return is_playing() ||
	       (is_sick && read_clock(CLOCK_PROCESS_CPUTIME_ID) < length_ns * 2 / 3);
}

void nap(long duration_ns)
{
	nanosleep(&(struct timespec){duration_ns / (1000 * MS), duration_ns % (1000 * MS)}, NULL);
}

void nap_to_the_end(void)
{
	while (is_playing())
		nap(end_ns - now_ns());
}

void compute(long duration_ns)
{
	long until_ns = read_clock(CLOCK_THREAD_CPUTIME_ID) + duration_ns;

	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		for (int step = 0; step < 20000; step++)
			__asm__ volatile("");
}

struct job {
	void (*work)(long);
	long number;
};

static void *run_job(void *data)
{
	const struct job *job = data;

	job->work(job->number);
	/* Its schedstat must outlive its work. */
	pause();
	return NULL;
}

void start_threads(int count, void (*work)(long))
{
	static struct job jobs[64];
	static int job_count;

	for (int number = 0; number < count; number++) {
		struct job *job = &jobs[job_count++];
		pthread_t thread;

		*job = (struct job){work, number};
		must(-pthread_create(&thread, NULL, run_job, job));
	}
}

void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus));
}

long must(long result)
{
	if (result < 0) {
		perror("plant");
		exit(1);
	}
	return result;
}

void add_cost(long duration_ns)
{
	cost_ns += duration_ns;
}

static long queued_ns(void)
{
	glob_t paths;
	long total_ns = 0;

	must(-glob("/proc/self/task/*/schedstat", 0, NULL, &paths));
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		FILE *file = fopen(paths.gl_pathv[i], "r");
		char line[100];

		if (file && fgets(line, sizeof(line), file))
			total_ns += strtol(line + strcspn(line, " "), NULL, 10);
		if (file)
			fclose(file);
	}
	return total_ns;
}

int main(int argc, char **argv)
{
	const struct scene *const acts[] = {lock_scenes, cpu_scenes, io_scenes, net_scenes, NULL};

	if (argc < 4)
		return 2;
	is_sick = !strcmp(argv[2], "sick");
	length_ns = strtol(argv[3], NULL, 10) * MS;
	end_ns = now_ns() + length_ns;
	scene_argument = argv[4];
	for (const struct scene *const *act = acts; *act; act++)
		for (const struct scene *scene = *act; scene->name; scene++)
			if (!strcmp(scene->name, argv[1])) {
				scene->play();
				printf("{\"cost_ns\": %ld, \"queued_ns\": %ld}\n", (long)cost_ns,
				       queued_ns());
				return 0;
			}
	return 2;
}
