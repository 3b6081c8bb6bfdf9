/* The kernel's syscall numbers. They are listed here so that any machine reads any trace. */
#pragma once

/* From this number on, all architectures agree. */
enum { FIRST_COMMON_SYSCALL = 424, COMMON_SYSCALLS = 48 };

extern const char *const x86_64_syscalls[FIRST_COMMON_SYSCALL];
extern const char *const i386_syscalls[FIRST_COMMON_SYSCALL];
extern const char *const arm64_syscalls[FIRST_COMMON_SYSCALL];
extern const char *const common_syscalls[COMMON_SYSCALLS];
