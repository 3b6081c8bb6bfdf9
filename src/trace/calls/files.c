/* The calls that name files and change their attributes. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/calls/notation.h"

#define TMPFILE_BIT 020000000

/* Four of the flags have other values on arm64. */
#define OPEN_FLAGS(direct, largefile, directory, nofollow)                                         \
	NAMED(WITHIN(O_ACCMODE, O_RDONLY), WITHIN(O_ACCMODE, O_WRONLY), WITHIN(O_ACCMODE, O_RDWR), \
	      FLAG(O_CREAT), FLAG(O_EXCL), FLAG(O_NOCTTY), FLAG(O_TRUNC), FLAG(O_APPEND),          \
	      FLAG(O_NONBLOCK), FLAG(O_SYNC), FLAG(O_DSYNC), FLAG_AT(O_DIRECT, direct),            \
	      FLAG_AT(O_LARGEFILE, largefile), FLAG_AT(O_NOFOLLOW, nofollow), FLAG(O_NOATIME),     \
	      FLAG(O_CLOEXEC), FLAG(O_PATH), FLAG_AT(O_TMPFILE, TMPFILE_BIT | (directory)),        \
	      FLAG_AT(O_DIRECTORY, directory), FLAG(FASYNC))

const struct arg_type open_flags_type = {
	OPEN_FLAGS(040000, 0100000, 0200000, 0400000),
	.on_arm64 = TYPE(OPEN_FLAGS(0200000, 0400000, 040000, 0100000)),
};

static const struct arg_type folder = {ARG_FD, 4, CONSTANTS(EXACTLY(AT_FDCWD))};
static const struct arg_type access_mode = {
	NAMED(EXACTLY(F_OK), FLAG(R_OK), FLAG(W_OK), FLAG(X_OK))};

#define AT_FLAGS                                                                                   \
	FLAG(AT_SYMLINK_NOFOLLOW), FLAG(AT_REMOVEDIR), FLAG(AT_SYMLINK_FOLLOW),                    \
		FLAG(AT_NO_AUTOMOUNT), FLAG(AT_EMPTY_PATH)

static const struct arg_type at_flags = {NAMED(AT_FLAGS)};
static const struct arg_type access_flags = {
	NAMED(FLAG(AT_SYMLINK_NOFOLLOW), FLAG(AT_EACCESS), FLAG(AT_EMPTY_PATH))};
static const struct arg_type statx_flags = {NAMED(WITHIN(AT_STATX_SYNC_TYPE, AT_STATX_SYNC_AS_STAT),
						  FLAG(AT_STATX_FORCE_SYNC),
						  FLAG(AT_STATX_DONT_SYNC), AT_FLAGS)};
static const struct arg_type rename_flags = {
	NAMED(FLAG(RENAME_NOREPLACE), FLAG(RENAME_EXCHANGE), FLAG(RENAME_WHITEOUT))};
static const struct arg_type memfd_flags = {
	NAMED(FLAG(MFD_CLOEXEC), FLAG(MFD_ALLOW_SEALING), FLAG(MFD_HUGETLB))};

#define STAT(mode_offset, device_offset)                                                           \
	STRUCT(56, 52, {"st_mode", MODE, mode_offset, 16},                                         \
	       {"st_rdev", TYPE(ARG_DEVICE, 8), device_offset, 32, SHOWN_INSTEAD_OF_NEXT},         \
	       {"st_size", I64, 48, 44}, AND_MORE)

/* The 32-bit layout is that of stat64. */
static const struct arg_type stat_type = {STAT(24, 40), .on_arm64 = TYPE(STAT(16, 32))};

static const struct arg_type statx_mask = {
	NAMED(FLAG(STATX_ALL), FLAG(STATX_BASIC_STATS), FLAG(STATX_TYPE), FLAG(STATX_MODE),
	      FLAG(STATX_NLINK), FLAG(STATX_UID), FLAG(STATX_GID), FLAG(STATX_ATIME),
	      FLAG(STATX_MTIME), FLAG(STATX_CTIME), FLAG(STATX_INO), FLAG(STATX_SIZE),
	      FLAG(STATX_BLOCKS), FLAG(STATX_BTIME), FLAG_AT(STATX_MNT_ID, 0x1000))};
static const struct arg_type statx_attributes = {
	NAMED(FLAG(STATX_ATTR_COMPRESSED), FLAG(STATX_ATTR_IMMUTABLE), FLAG(STATX_ATTR_APPEND),
	      FLAG(STATX_ATTR_NODUMP), FLAG(STATX_ATTR_ENCRYPTED), FLAG(STATX_ATTR_AUTOMOUNT),
	      FLAG_AT(STATX_ATTR_MOUNT_ROOT, 0x2000))};
static const struct arg_type statx_type = {
	STRUCT(48, 48, {"stx_mask", &statx_mask}, {"stx_attributes", &statx_attributes, 8, 8},
	       {"stx_mode", MODE, 28, 28}, {"stx_size", U64, 40, 40}, AND_MORE)};

#define CREATES_NOTHING(from) WHEN_BITS(from, O_CREAT | TMPFILE_BIT, 0)
#define ARGV TYPE(ARG_STRINGS, .direction = GOES_IN)

const struct call_form file_calls[] = {
	{"open", {PATH, &open_flags_type}, FD, CREATES_NOTHING(1)},
	{"open", {PATH, &open_flags_type, MODE}, FD},
	{"openat", {&folder, PATH, &open_flags_type}, FD, CREATES_NOTHING(2)},
	{"openat", {&folder, PATH, &open_flags_type, MODE}, FD},
	{"creat", {PATH, MODE}, FD},
	{"memfd_create", {PATH, &memfd_flags}, FD},
	{"execve", {PATH, ARGV, ADDRESS}},
	{"execveat", {&folder, PATH, ARGV, ADDRESS, &at_flags}},

	{"stat", {PATH, OUT(&stat_type)}, ONLY_64_BIT},
	{"lstat", {PATH, OUT(&stat_type)}, ONLY_64_BIT},
	{"fstat", {FD, OUT(&stat_type)}, ONLY_64_BIT},
	{"newfstatat", {&folder, PATH, OUT(&stat_type), &at_flags}},
	{"stat64", {PATH, OUT(&stat_type)}},
	{"fstat64", {FD, OUT(&stat_type)}},
	{"statx", {&folder, PATH, &statx_flags, &statx_mask, OUT(&statx_type)}},
	{"statfs", {PATH, ADDRESS}},
	{"fstatfs", {FD, ADDRESS}},
	{"access", {PATH, &access_mode}},
	{"faccessat", {&folder, PATH, &access_mode}},
	{"faccessat2", {&folder, PATH, &access_mode, &access_flags}},
	{"readlink", {PATH, COUNTED(ARG_PATH, COMES_OUT, FROM_RESULT), SIZE}},
	{"readlinkat", {&folder, PATH, COUNTED(ARG_PATH, COMES_OUT, FROM_RESULT), SIZE}},
	{"getdents64", {FD, ADDRESS, UINT}},

	{"getcwd", {COUNTED(ARG_PATH, COMES_OUT, FROM_RESULT), SIZE}},
	{"chdir", {PATH}},
	{"fchdir", {FD}},
	{"mkdir", {PATH, MODE}},
	{"mkdirat", {&folder, PATH, MODE}},
	{"rmdir", {PATH}},
	{"unlink", {PATH}},
	{"unlinkat", {&folder, PATH, &at_flags}},
	{"rename", {PATH, PATH}},
	{"renameat", {&folder, PATH, &folder, PATH}},
	{"renameat2", {&folder, PATH, &folder, PATH, &rename_flags}},
	{"link", {PATH, PATH}},
	{"linkat", {&folder, PATH, &folder, PATH, &at_flags}},
	{"symlink", {PATH, PATH}},
	{"symlinkat", {PATH, &folder, PATH}},

	{"umask", {MODE}, MODE},
	{"chmod", {PATH, MODE}},
	{"fchmod", {FD, MODE}},
	{"fchmodat", {&folder, PATH, MODE}},
	{"chown", {PATH, INT, INT}, ONLY_64_BIT},
	{"fchown", {FD, INT, INT}, ONLY_64_BIT},
	{"fchownat", {&folder, PATH, INT, INT, &at_flags}},
	{"utimensat", {&folder, PATH, ARRAY(&timespec_type, GOES_IN, FROM_NOWHERE), &at_flags}},
	{"truncate", {PATH, SIZE}},
	{"ftruncate", {FD, SIZE}},
	{0},
};
