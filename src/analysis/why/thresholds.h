/* Every threshold of `why`. docs/why.md explains them; keep the two in step. */
#pragma once

#include "base/units.h"

/* A real share of time is all three of these. */
#define REAL_COST_NS (50 * NS_PER_MS)
#define REAL_SHARE_OF_WINDOW 0.05
#define REAL_SHARE_OF_ACTIVE 0.10
#define BEARER_RARITY 100

#define LOCK_STALL_NS (50 * NS_PER_MS)

#define GC_STALL_NS (100 * NS_PER_MS)
#define ASSIST_SHARE_OF_CPU 0.15
#define COLLECTOR_SHARE_OF_CPU 0.50
#define COLLECTOR_SHARE_OF_WINDOW 0.25
#define ROUTINE_PAUSE_SHARE_OF_WINDOW 0.25

#define QUEUE_P99_NS NS_PER_MS
#define QUEUE_SHARE_OF_WINDOW 0.10
#define QUEUE_STALL_NS (100 * NS_PER_MS)
#define THROTTLE_STALL_NS (20 * NS_PER_MS)
#define STEAL_STALL_NS (100 * NS_PER_MS)
#define STOP_STALL_NS (50 * NS_PER_MS)

#define SATURATED_SHARE 0.85
#define SATURATED_STRETCH_NS (250 * NS_PER_MS)
#define SATURATED_COST_NS (100 * NS_PER_MS)
#define SATURATED_SHARE_OF_WINDOW 0.20
#define SATURATED_UNEXPLAINED_SHARE 0.60
#define IMPORTING_SHARE 0.50
#define BRIEF_LIFE_NS (10 * NS_PER_MS)
#define BRIEF_LIVES_SHARE_OF_WINDOW 0.50
#define HOT_SHARE 0.25

#define CHURN_LIFE_NS (100 * NS_PER_MS)
#define CHURN_CONNECTIONS 100
#define CHURN_PER_S 20

#define RETRANSMIT_STALL_NS (150 * NS_PER_MS)

#define SMALL_IO_BYTES 512
#define SMALL_IO_RUN 4
#define SMALL_IO_CALLS 1000
#define SMALL_IO_SHARE 0.20
#define SMALL_IO_CROSSING_NS 500

#define DISK_STALL_NS (100 * NS_PER_MS)

#define MEMORY_STALL_NS (50 * NS_PER_MS)
#define MINOR_FAULT_SHARE 0.40
#define MINOR_FAULT_COST_NS (100 * NS_PER_MS)
#define START_UP_NS (100 * NS_PER_MS)

/* Memory must rise by this much in this long. Each quarter has this share of its mean rise. */
#define GROWTH_SHORT_NS (2 * NS_PER_S)
#define GROWTH_SHORT_BYTES (32 * MIB)
#define GROWTH_SHORT_LAZY_BYTES (64 * MIB) /* where a collector lets garbage pile up */
#define GROWTH_LONG_NS (60 * NS_PER_S)
#define GROWTH_LONG_BYTES (16 * MIB)
#define GROWTH_STEADINESS 0.40
#define GROWTH_START_UP_NS (30 * NS_PER_S)

#define LOOP_BLOCK_NS NS_PER_MS
#define LOOP_COMPUTE_NS (10 * NS_PER_MS)
#define LOOP_TIMER_TICKS 2
#define LOOP_STALL_NS (30 * NS_PER_MS)

#define INTERRUPT_SHARE 0.20

#define BRIEF_SLICE_NS (25 * NS_PER_US)
#define STORM_SWITCHES_PER_S 10000
#define STORM_SHARE_OF_CPU 0.50

/* A cause of requests' latency costs REAL_COST_NS and this share of some endpoint's time. */
#define REQUEST_SHARE 0.20
#define REQUEST_STALL_NS (100 * NS_PER_MS)
#define REQUEST_STALL_MEDIANS 10
#define REQUEST_STUCK_NS NS_PER_S
#define REQUEST_SIDE_SHARE 0.05
/* What it must add to the mean request that has it at all. */
#define REQUEST_QUEUE_NS (10 * NS_PER_MS)
#define REQUEST_LOCK_NS NS_PER_MS
#define REQUEST_STATEMENT_NS (8 * NS_PER_MS)
#define REQUEST_CALL_NS (25 * NS_PER_MS)
#define REQUEST_COMPUTE_NS (25 * NS_PER_MS)
#define REQUEST_SLEEP_NS (35 * NS_PER_MS)
#define ROUND_TRIPS 10
#define ROUND_TRIPS_NS (3 * NS_PER_MS)
#define UNEXPLAINED_SHARE 0.25
#define UNEXPLAINED_NS (5 * NS_PER_MS)

#define TAIL_EXCESS_NS NS_PER_MS
#define TAIL_SHARE_OF_MEDIAN 0.25
#define TAIL_SHARE_OF_EXCESS 0.10

/* For parked tasks: see docs/runtimes.md. */
/* How many tasks must wait on average, where no request is known to. */
#define TASK_SAMPLES 5
#define TASKS_AT_MUTEX 0.5
#define TASKS_IN_QUEUE 2.0
