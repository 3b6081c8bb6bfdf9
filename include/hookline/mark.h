/*
 * Marks tell hookline what a program is doing: instants, named spans, and requests that move
 * between threads. Include this header and call them; there is nothing to link or to set up.
 *
 * While nobody traces the process, a mark reads the coarse clock, and at most once in 10 ms asks
 * whether that has changed. While it is traced, a mark is a write() to a descriptor that cannot
 * exist, which the kernel refuses and hookline sees. Marks allocate nothing, take no lock, keep
 * errno, and may be used in signal handlers and after fork().
 *
 * They compile to nothing with HOOKLINE_NO_MARKS, and anywhere but on 64-bit Linux for x86 or Arm.
 */
#ifndef HOOKLINE_MARK_H
#define HOOKLINE_MARK_H

#include <stdint.h>

/* libhookline-mark defines this, to export the functions to other languages. */
#ifndef HOOKLINE_MARK_API
#define HOOKLINE_MARK_API static __inline__
#endif

/* The numbers from here to the functions are a contract with every release of hookline. */
enum {
	HOOKLINE_MARK_PROBE,
	HOOKLINE_MARK_INSTANT,
	HOOKLINE_MARK_SPAN_BEGIN,
	HOOKLINE_MARK_SPAN_END,
	HOOKLINE_MARK_REQUEST_BEGIN,
	HOOKLINE_MARK_REQUEST_END,
	HOOKLINE_MARK_REQUEST_PAUSE,
	HOOKLINE_MARK_REQUEST_RESUME
};

enum {
	HOOKLINE_MARK_FD = -0x484c4d,
	HOOKLINE_MARK_NAME_BYTES = 63,	/* a longer name is cut */
	HOOKLINE_MARK_ANSWER_NS = 10000 /* how long hookline holds a probe */
};

#if defined(__linux__) && defined(__LP64__) && (defined(__x86_64__) || defined(__aarch64__)) &&    \
	!defined(HOOKLINE_NO_MARKS)

#ifdef __cplusplus
extern "C" {
#endif

/* Under a name of its own, so that it needs no feature macro and clashes with no declaration. */
int hookline_clock_gettime_(int clock, void *time) __asm__("clock_gettime");

/* When to probe again, on the coarse clock. It is odd while the process is traced. */
extern uint64_t hookline_mark_state_;
/* NOLINTNEXTLINE(misc-definitions-in-headers): weak, so a binary has one. */
__attribute__((weak, visibility("hidden"))) uint64_t hookline_mark_state_;

#ifdef __cplusplus
}
#endif

static __inline__ uint64_t hookline_now_ns_(int is_coarse)
{
	uint64_t time[2] = {0, 0};

	hookline_clock_gettime_(is_coarse ? 6 : 1, time);
	return time[0] * 1000000000U + time[1];
}

/* write(HOOKLINE_MARK_FD, name, length), with the type and the id as two more arguments. */
static __inline__ void hookline_send_(long type, uint64_t id, const char *name)
{
	long length = 0;
	long fd = HOOKLINE_MARK_FD;

	/* This also brings the name into memory, where hookline can read it. */
	while (name && length < HOOKLINE_MARK_NAME_BYTES && name[length])
		length++;
#ifdef __x86_64__
	register long fourth __asm__("r10") = type;
	register uint64_t fifth __asm__("r8") = id;
	long number = 1;

	__asm__ __volatile__("syscall"
			     : "+a"(number)
			     : "D"(fd), "S"(name), "d"(length), "r"(fourth), "r"(fifth)
			     : "rcx", "r11", "memory");
#else
	register long first __asm__("x0") = fd;
	register const char *second __asm__("x1") = name;
	register long third __asm__("x2") = length;
	register long fourth __asm__("x3") = type;
	register uint64_t fifth __asm__("x4") = id;
	register long number __asm__("x8") = 64;

	__asm__ __volatile__("svc 0"
			     : "+r"(first)
			     : "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(number)
			     : "memory");
#endif
}

/*
 * hookline changes nothing in a process, so it answers a probe by being slow. A wrong "yes", after
 * three delays in a row, only costs syscalls until the next probe. There is no wrong "no".
 */
__attribute__((noinline, cold, unused)) static int hookline_probe_(uint64_t coarse_ns)
{
	int is_traced = 1;

	for (int tries = 0; tries < 3 && is_traced; tries++) {
		uint64_t start_ns = hookline_now_ns_(0);

		hookline_send_(HOOKLINE_MARK_PROBE, 0, "hookline");
		is_traced = hookline_now_ns_(0) - start_ns >= HOOKLINE_MARK_ANSWER_NS;
	}
	__atomic_store_n(&hookline_mark_state_,
			 is_traced ? (coarse_ns + 1000000000U) | 1
				   : (coarse_ns + 10000000U) / 2 * 2,
			 __ATOMIC_RELAXED);
	return is_traced;
}

static __inline__ int hookline_is_traced_(void)
{
	uint64_t now_ns = hookline_now_ns_(1);
	uint64_t state = __atomic_load_n(&hookline_mark_state_, __ATOMIC_RELAXED);

	return __builtin_expect(now_ns < state, 1) ? state % 2 != 0 : hookline_probe_(now_ns);
}

#else

static __inline__ int hookline_is_traced_(void)
{
	return 0;
}

static __inline__ void hookline_send_(long type, uint64_t id, const char *name)
{
	(void)type, (void)id, (void)name;
}

#endif

static __inline__ void hookline_emit_(long type, uint64_t id, const char *name)
{
	if (hookline_is_traced_())
		hookline_send_(type, id, name);
}

/* Whether marks are being recorded, for skipping the work of making a name. */
HOOKLINE_MARK_API int hookline_marks_enabled(void)
{
	return hookline_is_traced_();
}

/* Something happened just now. */
HOOKLINE_MARK_API void hookline_mark(const char *name)
{
	hookline_emit_(HOOKLINE_MARK_INSTANT, 0, name);
}

/* Spans nest, and end on the thread that began them. */
HOOKLINE_MARK_API void hookline_span_begin(const char *name)
{
	hookline_emit_(HOOKLINE_MARK_SPAN_BEGIN, 0, name);
}

HOOKLINE_MARK_API void hookline_span_end(void)
{
	hookline_emit_(HOOKLINE_MARK_SPAN_END, 0, "");
}

/* A request begins, and this thread works on it. No other open one of the process has this id. */
HOOKLINE_MARK_API void hookline_request_begin(uint64_t id, const char *name)
{
	hookline_emit_(HOOKLINE_MARK_REQUEST_BEGIN, id, name);
}

/* This thread stops working on the request, which goes on. */
HOOKLINE_MARK_API void hookline_request_pause(uint64_t id)
{
	hookline_emit_(HOOKLINE_MARK_REQUEST_PAUSE, id, "");
}

/* This thread now works on the request, instead of any other. */
HOOKLINE_MARK_API void hookline_request_resume(uint64_t id)
{
	hookline_emit_(HOOKLINE_MARK_REQUEST_RESUME, id, "");
}

/* Any thread of the process may end it. */
HOOKLINE_MARK_API void hookline_request_end(uint64_t id)
{
	hookline_emit_(HOOKLINE_MARK_REQUEST_END, id, "");
}

#endif
