/*
 * getppid_loop CPU_MS [OBJECT]: calls getppid until it has used that much CPU time, with the
 * object's last program attached meanwhile. With 0 it only waits for a signal.
 */
#include <bpf/libbpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int attach(const char *path)
{
	struct bpf_object *object = bpf_object__open_file(path, NULL);

	return object && bpf_object__load(object) == 0 &&
	       bpf_program__attach(bpf_object__prev_program(object, NULL));
}

int main(int argc, char **argv)
{
	if (argc < 2 || (argc > 2 && !attach(argv[2])))
		return 1;
	long wanted_ms = strtol(argv[1], NULL, 10);
	clock_t start = clock();

	puts("ready");
	fflush(stdout);
	if (!wanted_ms)
		pause();
	while ((clock() - start) / (CLOCKS_PER_SEC / 1000) < wanted_ms)
		for (int i = 0; i < 1000; i++)
			getppid();
	return 0;
}
