/* The calls that move data through descriptors, and control them. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "trace/calls/notation.h"

const struct arg_type descriptor_flags_type = {NAMED(FLAG(O_NONBLOCK), FLAG(O_CLOEXEC))};

#define WHENCE                                                                                     \
	EXACTLY(SEEK_SET), EXACTLY(SEEK_CUR), EXACTLY(SEEK_END), EXACTLY(SEEK_DATA),               \
		EXACTLY(SEEK_HOLE)

static const struct arg_type whence = {NAMED(WHENCE)};
static const struct arg_type fcntl_command = {NAMED(
	EXACTLY(F_DUPFD), EXACTLY(F_GETFD), EXACTLY(F_SETFD), EXACTLY(F_GETFL), EXACTLY(F_SETFL),
	EXACTLY(F_GETLK), EXACTLY(F_SETLK), EXACTLY(F_SETLKW), EXACTLY(F_SETOWN), EXACTLY(F_GETOWN),
	EXACTLY(F_OFD_GETLK), EXACTLY(F_OFD_SETLK), EXACTLY(F_OFD_SETLKW), EXACTLY(F_DUPFD_CLOEXEC),
	EXACTLY(F_SETPIPE_SZ), EXACTLY(F_GETPIPE_SZ), EXACTLY(F_ADD_SEALS), EXACTLY(F_GET_SEALS))};
static const struct arg_type fd_flags = {NAMED(FLAG(FD_CLOEXEC))};
static const struct arg_type lock_type = {
	ARG_NAMED, 2, CONSTANTS(EXACTLY(F_RDLCK), EXACTLY(F_WRLCK), EXACTLY(F_UNLCK))};
static const struct arg_type file_lock = {STRUCT(
	24, 12, {"l_type", &lock_type}, {"l_whence", TYPE(ARG_NAMED, 2, CONSTANTS(WHENCE)), 2, 2},
	{"l_start", LONG, 8, 4}, {"l_len", LONG, 16, 8})};
static const struct arg_type flock_operation = {
	NAMED(FLAG(LOCK_SH), FLAG(LOCK_EX), FLAG(LOCK_NB), FLAG(LOCK_UN))};

static const struct arg_type ioctl_request = {
	NAMED(EXACTLY(TCGETS), EXACTLY(TCSETS), EXACTLY(TCSETSW), EXACTLY(TCSETSF),
	      EXACTLY(TIOCGWINSZ), EXACTLY(TIOCSWINSZ), EXACTLY(TIOCGPGRP), EXACTLY(TIOCSPGRP),
	      EXACTLY(TIOCSCTTY), EXACTLY(FIONREAD), EXACTLY(FIONBIO), EXACTLY(FIOASYNC),
	      EXACTLY(FIOCLEX), EXACTLY(FIONCLEX))};
static const struct arg_type window_size = {STRUCT(8, 8, {"ws_row", SHORT}, {"ws_col", SHORT, 2, 2},
						   {"ws_xpixel", SHORT, 4, 4},
						   {"ws_ypixel", SHORT, 6, 6})};

static const struct arg_type file_advice = {NAMED(
	EXACTLY(POSIX_FADV_NORMAL), EXACTLY(POSIX_FADV_RANDOM), EXACTLY(POSIX_FADV_SEQUENTIAL),
	EXACTLY(POSIX_FADV_WILLNEED), EXACTLY(POSIX_FADV_DONTNEED), EXACTLY(POSIX_FADV_NOREUSE))};
static const struct arg_type allocation_mode = {
	NAMED(FLAG(FALLOC_FL_KEEP_SIZE), FLAG(FALLOC_FL_PUNCH_HOLE), FLAG(FALLOC_FL_COLLAPSE_RANGE),
	      FLAG(FALLOC_FL_ZERO_RANGE), FLAG(FALLOC_FL_INSERT_RANGE))};
static const struct arg_type splice_flags = {NAMED(FLAG(SPLICE_F_MOVE), FLAG(SPLICE_F_NONBLOCK),
						   FLAG(SPLICE_F_MORE), FLAG(SPLICE_F_GIFT))};

#define IOVEC_IN COUNTED(ARG_IOVEC, GOES_IN, 2)
#define IOVEC_OUT COUNTED(ARG_IOVEC, COMES_OUT, 2)

const struct call_form io_calls[] = {
	{"read", {FD, BYTES_OUT, SIZE}},
	{"write", {FD, BYTES_IN(2), SIZE}},
	{"pread64", {FD, BYTES_OUT, SIZE, LONG}, ONLY_64_BIT},
	{"pwrite64", {FD, BYTES_IN(2), SIZE, LONG}, ONLY_64_BIT},
	{"readv", {FD, IOVEC_OUT, SIZE}},
	{"writev", {FD, IOVEC_IN, SIZE}},
	{"preadv", {FD, IOVEC_OUT, SIZE, LONG}, ONLY_64_BIT},
	{"pwritev", {FD, IOVEC_IN, SIZE, LONG}, ONLY_64_BIT},
	{"sendfile", {FD, FD, IN(LONG), SIZE}},
	{"splice", {FD, IN(I64), FD, IN(I64), SIZE, &splice_flags}},
	{"copy_file_range", {FD, IN(I64), FD, IN(I64), SIZE, UINT}},
	{"lseek", {FD, LONG, &whence}},
	{"fsync", {FD}},
	{"fdatasync", {FD}},
	{"fadvise64", {FD, LONG, SIZE, &file_advice}, ONLY_64_BIT},
	{"fallocate", {FD, &allocation_mode, LONG, LONG}, ONLY_64_BIT},
	{"flock", {FD, &flock_operation}},

	{"close", {FD}},
	{"close_range", {UINT, UINT, HEX}},
	{"dup", {FD}, FD},
	{"dup2", {FD, FD}, FD},
	{"dup3", {FD, FD, &descriptor_flags_type}, FD},
	{"pipe", {FD_PAIR}},
	{"pipe2", {FD_PAIR, &descriptor_flags_type}},

	{"fcntl", {FD, &fcntl_command}, &open_flags_type, WHEN(1, F_GETFL)},
	{"fcntl", {FD, &fcntl_command, &open_flags_type}, WHEN(1, F_SETFL)},
	{"fcntl", {FD, &fcntl_command}, &fd_flags, WHEN(1, F_GETFD)},
	{"fcntl", {FD, &fcntl_command, &fd_flags}, WHEN(1, F_SETFD)},
	{"fcntl", {FD, &fcntl_command, INT}, FD, WHEN(1, F_DUPFD)},
	{"fcntl", {FD, &fcntl_command, INT}, FD, WHEN(1, F_DUPFD_CLOEXEC)},
	{"fcntl", {FD, &fcntl_command, IN(&file_lock)}, WHEN(1, F_SETLK)},
	{"fcntl", {FD, &fcntl_command, IN(&file_lock)}, WHEN(1, F_SETLKW)},
	{"fcntl", {FD, &fcntl_command, INT}, WHEN(1, F_SETPIPE_SZ)},
	{"fcntl", {FD, &fcntl_command}, WHEN(1, F_GETPIPE_SZ)},
	{"fcntl", {FD, &fcntl_command, HEX}},

	{"ioctl", {FD, &ioctl_request, OUT(INT)}, WHEN(1, FIONREAD)},
	{"ioctl", {FD, &ioctl_request, IN(INT)}, WHEN(1, FIONBIO)},
	{"ioctl", {FD, &ioctl_request}, WHEN(1, FIOCLEX)},
	{"ioctl", {FD, &ioctl_request, OUT(&window_size)}, WHEN(1, TIOCGWINSZ)},
	{"ioctl", {FD, &ioctl_request, HEX}},
	{0},
};
