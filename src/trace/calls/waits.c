/* The calls that tell the time, or wait for it, for descriptors or for other threads. */
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>

#include "trace/calls/notation.h"

const struct arg_type timespec_type = {STRUCT(16, 8, {"tv_sec", LONG}, {"tv_nsec", LONG, 8, 4})};
const struct arg_type timeval_type = {STRUCT(16, 8, {"tv_sec", LONG}, {"tv_usec", LONG, 8, 4})};

static const struct arg_type clock_id = {
	NAMED(EXACTLY(CLOCK_REALTIME), EXACTLY(CLOCK_MONOTONIC), EXACTLY(CLOCK_PROCESS_CPUTIME_ID),
	      EXACTLY(CLOCK_THREAD_CPUTIME_ID), EXACTLY(CLOCK_MONOTONIC_RAW),
	      EXACTLY(CLOCK_REALTIME_COARSE), EXACTLY(CLOCK_MONOTONIC_COARSE),
	      EXACTLY(CLOCK_BOOTTIME), EXACTLY(CLOCK_TAI))};
static const struct arg_type sleep_flags = {NAMED(FLAG(TIMER_ABSTIME))};
static const struct arg_type timer_flags = {NAMED(FLAG(TFD_CLOEXEC), FLAG(TFD_NONBLOCK))};
static const struct arg_type timer_set_flags = {
	NAMED(FLAG(TFD_TIMER_ABSTIME), FLAG(TFD_TIMER_CANCEL_ON_SET))};
static const struct arg_type timer = {
	STRUCT(32, 16, {"it_interval", &timespec_type}, {"it_value", &timespec_type, 16, 8})};
static const struct arg_type interval_clock = {
	NAMED(EXACTLY(ITIMER_REAL), EXACTLY(ITIMER_VIRTUAL), EXACTLY(ITIMER_PROF))};
static const struct arg_type interval = {
	STRUCT(32, 16, {"it_interval", &timeval_type}, {"it_value", &timeval_type, 16, 8})};
static const struct arg_type event_flags = {
	NAMED(FLAG(EFD_SEMAPHORE), FLAG(EFD_CLOEXEC), FLAG(EFD_NONBLOCK))};

const struct arg_type poll_events_type = {
	ARG_NAMED, 2,
	CONSTANTS(FLAG(POLLIN), FLAG(POLLPRI), FLAG(POLLOUT), FLAG(POLLERR), FLAG(POLLHUP),
		  FLAG(POLLNVAL), FLAG(POLLRDNORM), FLAG(POLLRDBAND), FLAG(POLLWRNORM),
		  FLAG(POLLWRBAND), FLAG(POLLRDHUP))};
static const struct arg_type poll_fd = {
	STRUCT(8, 8, {"fd", FD}, {"events", &poll_events_type, 4, 4})};

static const struct arg_type epoll_operation = {
	NAMED(EXACTLY(EPOLL_CTL_ADD), EXACTLY(EPOLL_CTL_DEL), EXACTLY(EPOLL_CTL_MOD))};
static const struct arg_type epoll_events = {NAMED(FLAG(EPOLLIN), FLAG(EPOLLPRI), FLAG(EPOLLOUT),
						   FLAG(EPOLLERR), FLAG(EPOLLHUP), FLAG(EPOLLRDHUP),
						   FLAG(EPOLLEXCLUSIVE), FLAG(EPOLLWAKEUP),
						   FLAG(EPOLLONESHOT), FLAG(EPOLLET))};
static const struct arg_type epoll_data = {STRUCT(8, 8, {"u32", UINT}, {"u64", U64})};
static const struct arg_type epoll_event = {
	STRUCT(12, 12, {"events", &epoll_events}, {"data", &epoll_data, 4, 4}),
	.on_arm64 = TYPE(STRUCT(16, 16, {"events", &epoll_events}, {"data", &epoll_data, 8, 8})),
};

#define FUTEX_OPERATION(name) {#name, name, 0xff}, WITHIN(0xff, name##_PRIVATE)

static const struct arg_type futex_operation = {
	NAMED(FUTEX_OPERATION(FUTEX_WAIT), FUTEX_OPERATION(FUTEX_WAKE),
	      FUTEX_OPERATION(FUTEX_WAIT_BITSET), FUTEX_OPERATION(FUTEX_WAKE_BITSET),
	      FUTEX_OPERATION(FUTEX_REQUEUE), FUTEX_OPERATION(FUTEX_CMP_REQUEUE),
	      FUTEX_OPERATION(FUTEX_WAKE_OP), FUTEX_OPERATION(FUTEX_LOCK_PI),
	      FUTEX_OPERATION(FUTEX_UNLOCK_PI), FLAG(FUTEX_CLOCK_REALTIME))};
static const struct arg_type futex_bits = {NAMED(EXACTLY(FUTEX_BITSET_MATCH_ANY))};

#define FUTEX_IS(operation) WHEN_BITS(1, 0x7f, operation)
#define FUTEX_START ADDRESS, &futex_operation, UINT
#define POLL_FDS ARRAY(&poll_fd, GOES_BOTH_WAYS, 1)
#define FD_BITS COUNTED(ARG_FD_SET, GOES_BOTH_WAYS, 0)
#define READY_EVENTS ARRAY(&epoll_event, COMES_OUT, FROM_RESULT)

const struct call_form wait_calls[] = {
	{"clock_gettime", {&clock_id, OUT(&timespec_type)}},
	{"gettimeofday", {OUT(&timeval_type), ADDRESS}},
	{"nanosleep", {IN(&timespec_type), ADDRESS}},
	{"clock_nanosleep", {&clock_id, &sleep_flags, IN(&timespec_type), ADDRESS}},
	{"setitimer", {&interval_clock, IN(&interval), OUT(&interval)}},
	{"alarm", {UINT}},
	{"pause"},
	{"timerfd_create", {&clock_id, &timer_flags}, FD},
	{"timerfd_settime", {FD, &timer_set_flags, IN(&timer), OUT(&timer)}},
	{"eventfd2", {UINT, &event_flags}, FD},

	{"poll", {POLL_FDS, UINT, INT}},
	{"ppoll", {POLL_FDS, UINT, IN(&timespec_type), IN(SIGNAL_SET), SIZE}},
	{"select", {INT, FD_BITS, FD_BITS, FD_BITS, IN(&timeval_type)}, ONLY_64_BIT},
	{"pselect6", {INT, FD_BITS, FD_BITS, FD_BITS, IN(&timespec_type), ADDRESS}},
	{"epoll_create1", {TYPE(NAMED(FLAG(EPOLL_CLOEXEC)))}, FD},
	{"epoll_ctl", {FD, &epoll_operation, FD, ADDRESS}, WHEN(1, EPOLL_CTL_DEL)},
	{"epoll_ctl", {FD, &epoll_operation, FD, IN(&epoll_event)}},
	{"epoll_wait", {FD, READY_EVENTS, INT, INT}},
	{"epoll_pwait", {FD, READY_EVENTS, INT, INT, IN(SIGNAL_SET), SIZE}},
	{"io_uring_enter", {FD, UINT, UINT, HEX, ADDRESS, SIZE}},

	{"futex", {FUTEX_START}, FUTEX_IS(FUTEX_WAKE)},
	{"futex", {FUTEX_START, IN(&timespec_type)}, FUTEX_IS(FUTEX_WAIT)},
	{"futex",
	 {FUTEX_START, IN(&timespec_type), TYPE(ARG_UNUSED), &futex_bits},
	 FUTEX_IS(FUTEX_WAIT_BITSET)},
	{"futex", {FUTEX_START, HEX, ADDRESS, HEX}},
	{0},
};
