/*
 * Calls one function by two paths, in code without frame pointers, with a different address on the
 * stack each time if asked. call_paths COUNT [noisy]: COUNT calls from left, twice as many from
 * right.
 */
#include <stdint.h>
#include <stdlib.h>

#define NAMED __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static uint64_t noise_step;

NAMED void leaf(long number)
{
	__asm__ volatile("nop" ::"r"(number));
}

NAMED void middle(long number)
{
	volatile uint64_t noise[4] = {0x7f0000000000 + noise_step * number};

	leaf(number);
	noise[1] = noise[0];
}

NAMED void left(long number)
{
	middle(number);
	NO_TAIL_CALL();
}

NAMED void right(long number)
{
	middle(number);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	void (*const volatile paths[])(long) = {left, right, right};
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	noise_step = argc > 2 ? 8 : 0;
	for (long i = 0; i < 3 * count; i++)
		paths[i % 3](i);
	return 0;
}
