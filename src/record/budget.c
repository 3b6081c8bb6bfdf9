#include "record/budget.h"

#include <math.h>

#include "base/units.h"
#include "bpf/shared.h"

/* Following a read or a write takes about 2 us in all, so this is under 1% of a CPU. */
enum { CALLS_PER_S = 4000, BURST_CALLS = 2 * CALLS_PER_S };
/* One call among many that are left out finds the caches cold, and costs over twice as much. */
enum { SAMPLED_CALLS_PER_S = CALLS_PER_S / 2 };
/* Requests that make many calls each may cost more, so that there are enough of them to judge. */
enum { FEW_TURNS_PER_S = 200, MOST_CALLS_PER_S = 10 * CALLS_PER_S };

static double allowed_calls_per_s(uint32_t shift, double turns_per_s)
{
	if (ldexp(turns_per_s, -(int)shift) <= FEW_TURNS_PER_S)
		return MOST_CALLS_PER_S;
	return shift ? SAMPLED_CALLS_PER_S : CALLS_PER_S;
}

static uint32_t fitting_shift(double calls_per_s, double turns_per_s)
{
	uint32_t shift = 0;

	while (shift < MAX_SAMPLING_SHIFT &&
	       ldexp(calls_per_s, -(int)shift) > allowed_calls_per_s(shift, turns_per_s))
		shift++;
	return shift;
}

void request_budget_update(struct request_budget *budget, struct demand demand)
{
	double elapsed_s = ratio(demand.elapsed_ns, NS_PER_S);
	uint32_t shift =
		fitting_shift((double)demand.calls / elapsed_s, (double)demand.turns / elapsed_s);
	double excess_calls = (double)demand.calls - CALLS_PER_S * elapsed_s;

	budget->spent_calls = fmin(fmax(budget->spent_calls + excess_calls, 0), BURST_CALLS);
	if (shift > budget->shift && (budget->shift || budget->spent_calls >= BURST_CALLS))
		budget->shift = shift;
	/* A step at a time, because a thin sample may just have caught nothing. */
	else if (shift < budget->shift)
		budget->shift--;
}
