/* Functions whose calls are known. It prints, as JSON, how long each took by its own clock. */
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <stdexcept>
#include <thread>
#include <unistd.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif
#define TIMED extern "C" OPAQUE

enum { NAP_US = 2000 };

static long now_ns()
{
	timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static volatile int sink;
static jmp_buf escape;
static long recursion_ns;

TIMED void nap()
{
	usleep(NAP_US);
	sink++;
}

/* These three end with a jump: to a neighbour, to libc, and through a pointer. */
TIMED void jump_to_nap()
{
	sink++;
	nap();
}

TIMED void jump_to_libc()
{
	usleep(NAP_US);
}

TIMED void jump_anywhere(void (*target)())
{
	target();
}

TIMED void recurse(int depth)
{
	long start_ns = now_ns();

	if (depth > 1)
		recurse(depth - 1);
	else
		usleep(NAP_US);
	recursion_ns += now_ns() - start_ns;
}

TIMED void maybe_throw(bool throws)
{
	if (throws)
		throw std::runtime_error("planned");
	sink++;
}

TIMED void maybe_longjmp(bool jumps)
{
	if (jumps)
		longjmp(escape, 1);
	sink++;
}

TIMED void do_nothing()
{
	__asm__ volatile("");
}

TIMED void never_called()
{
	sink += 2;
}

namespace shop
{
OPAQUE int price(int count)
{
	return count * sink;
}
} // namespace shop

template <typename Call> static void measure(const char *name, int count, Call call)
{
	long start_ns = now_ns();

	for (int i = 0; i < count; i++)
		call(i);
	printf("\"%s\": %ld, ", name, now_ns() - start_ns);
}

static void catch_longjmp(int round)
{
	if (!setjmp(escape))
		maybe_longjmp(round % 2);
}

/* With an argument, it makes its calls once it has read a line. */
int main(int argc, char **argv)
{
	size_t (*volatile length_of)(const char *) = strlen;
	int (*volatile compare)(const char *, const char *, size_t) = strncasecmp;
	int caught = 0;

	if (argc > 1)
		getchar();
	printf("{");
	measure("nap", 5, [](int) { std::thread(nap).join(); });
	measure("jump_to_nap", 3, [](int) { jump_to_nap(); });
	measure("jump_to_libc", 4, [](int) { jump_to_libc(); });
	measure("jump_anywhere", 2, [](int) { jump_anywhere([] { sink++; }); });
	measure("do_nothing", 7, [](int) { do_nothing(); });
	measure("price", 6, [](int round) { shop::price(round); });
	measure("maybe_longjmp", 10, catch_longjmp);
	measure("maybe_throw", 10, [&](int round) {
		try {
			maybe_throw(round % 2);
		} catch (const std::runtime_error &) {
			caught++;
		}
	});
	measure("strlen", 100, [&](int) { sink += (int)length_of(argv[0]); });
	measure("strncasecmp", 9, [&](int) { sink += compare(argv[0], "x", 1); });
	recurse(100);
	printf("\"recurse\": %ld, \"caught\": %d}\n", recursion_ns, caught);
}
