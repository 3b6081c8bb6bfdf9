/* Durations, sizes and counts as people type and read them, and the clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

static inline unsigned bit_length(uint64_t value)
{
	return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static inline uint64_t min_u64(uint64_t left, uint64_t right)
{
	return left < right ? left : right;
}

static inline uint64_t max_u64(uint64_t left, uint64_t right)
{
	return left > right ? left : right;
}

/* part / whole, or 0 when the whole is 0. */
static inline double ratio(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

/* "10" (seconds), "1.5s", "500ms", "10us", "80ns", "2m", "1h". */
bool parse_duration(const char *text, uint64_t *duration_ns);
/* "4096", "64K", "8MiB", "1g": all powers of 1024. */
bool parse_size(const char *text, uint64_t *size_bytes);
/* Finite and not negative. A "%" may follow. */
bool parse_real(const char *text, double *value);
/* Decimal digits and nothing else. */
bool parse_count(const char *text, uint64_t *count);

/* A line of cpu.max, "50000 100000", in CPUs. 0 for no limit, or anything else. */
double parse_cpu_quota(const char *text);

/* Returned by value, so that format_duration(ns).text can be an argument of printf. */
struct label {
	char text[32];
};

struct label format_duration(uint64_t duration_ns); /* "1.25 ms" */
struct label format_size(uint64_t size_bytes);	    /* "3.50 MiB" */
struct label format_count(uint64_t count);	    /* "1,234,567" */
