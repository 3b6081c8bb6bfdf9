/*
 * Relates the hosts' clocks. A byte arrives after it is sent, so traffic to a host bounds its
 * offset from below and traffic from it bounds it from above. The bounds are the quickest round
 * trip apart, and the estimate is halfway between them.
 */
#include <math.h>

#include "hosts/hosts.h"

/* Twice what NTP may slew a clock by. */
#define MAX_DRIFT 1e-3
/* A bound this much tighter than most is from two connections that had the same ports. */
#define MAX_LEAD_NS (500 * (int64_t)NS_PER_MS)

struct bound {
	double since_ns; /* the host's own time, from its start */
	int64_t offset_ns;
};

struct bounds {
	VEC(struct bound) all;
	int sign; /* 1 for lower bounds, and -1 for upper ones */
};

uint64_t host_common_ns(const struct host *host, uint64_t time_ns)
{
	const struct correction *line = &host->correction;
	uint64_t common_ns = time_ns + line->offset_ns +
			     (int64_t)(line->drift * (double)(int64_t)(time_ns - line->at_ns));

	return (int64_t)common_ns > 0 ? common_ns : 0;
}

static int compare_offsets(const void *left, const void *right)
{
	return ORDER(((const struct bound *)left)->offset_ns,
		     ((const struct bound *)right)->offset_ns);
}

static struct bounds match(const struct host *known, const struct host *host, int sign)
{
	const struct passages *theirs = sign > 0 ? &known->sends : &known->arrivals;
	const struct passages *own = sign > 0 ? &host->arrivals : &host->sends;
	struct bounds bounds = {.sign = sign};
	size_t at = 0;

	vec_for_each(passage, &own->all) {
		while (at < theirs->all.count && theirs->all.items[at].key < passage->key)
			at++;
		if (at == theirs->all.count || theirs->all.items[at].key != passage->key)
			continue;
		uint64_t common_ns = host_common_ns(known, theirs->all.items[at].time_ns);

		vec_push(&bounds.all, (struct bound){(double)(int64_t)(passage->time_ns -
								       host->source->info.start_ns),
						     (int64_t)(common_ns - passage->time_ns)});
	}
	vec_sort(&bounds.all, compare_offsets);
	return bounds;
}

static int64_t median_ns(const struct bounds *bounds)
{
	return bounds->all.items[(bounds->all.count - (bounds->sign < 0)) / 2].offset_ns;
}

/* The tightest bound on the offset at the host's start, less base_ns. */
static double tightest(const struct bounds *bounds, int64_t base_ns, double drift)
{
	uint64_t usual_ns = median_ns(bounds);
	double best = -INFINITY;

	vec_for_each(bound, &bounds->all) {
		double lead_ns = bounds->sign * (double)(int64_t)(bound->offset_ns - usual_ns);
		double value =
			bounds->sign * ((double)(int64_t)((uint64_t)bound->offset_ns - base_ns) -
					drift * bound->since_ns);

		if (lead_ns <= MAX_LEAD_NS && value > best)
			best = value;
	}
	return bounds->sign * best;
}

static double room_ns(const struct bounds *lower, const struct bounds *upper, double drift)
{
	return tightest(upper, median_ns(lower), drift) - tightest(lower, median_ns(lower), drift);
}

/* The room is a concave function of the drift. */
static double roomiest_drift(const struct bounds *lower, const struct bounds *upper)
{
	double low = -MAX_DRIFT;
	double high = MAX_DRIFT;

	while (high - low > 1e-11) {
		double third = (high - low) / 3;

		if (room_ns(lower, upper, low + third) < room_ns(lower, upper, high - third))
			low += third;
		else
			high -= third;
	}
	return low;
}

/* Its count of passages is 0 unless the two sent to each other. */
static struct correction fit(const struct host *known, const struct host *host)
{
	struct bounds lower = match(known, host, 1);
	struct bounds upper = match(known, host, -1);
	struct correction line = {.at_ns = host->source->info.start_ns};

	if (lower.all.count && upper.all.count) {
		/* A few exchanges would fit almost any drift, so there is none unless needed. */
		line.drift = room_ns(&lower, &upper, 0) < 0 ? roomiest_drift(&lower, &upper) : 0;
		double half_ns = room_ns(&lower, &upper, line.drift) / 2;
		uint64_t base_ns = median_ns(&lower);

		line.offset_ns = (int64_t)(base_ns + (int64_t)(tightest(&lower, (int64_t)base_ns,
									line.drift) +
							       half_ns));
		line.error_ns = (int64_t)half_ns;
		line.passages = lower.all.count + upper.all.count;
	}
	vec_free(&lower.all);
	vec_free(&upper.all);
	return line;
}

static struct correction by_wall_clocks(const struct host *first, const struct host *host)
{
	const struct trace_info *theirs = &first->source->info;
	const struct trace_info *own = &host->source->info;

	return (struct correction){.at_ns = own->start_ns,
				   .offset_ns =
					   (int64_t)(own->wall_start_ns - own->start_ns -
						     (theirs->wall_start_ns - theirs->start_ns))};
}

static bool is_better(const struct correction *one, const struct correction *other)
{
	return one->passages && (!other->passages || llabs(one->error_ns) < llabs(other->error_ns));
}

static void offer(const struct host *known, struct host *host)
{
	struct correction line = fit(known, host);

	if (line.error_ns >= 0)
		line.error_ns = (int64_t)min_u64(
			INT64_MAX, line.error_ns + (uint64_t)llabs(known->correction.error_ns));
	if (is_better(&line, &host->correction))
		host->correction = line;
}

static void warn(const struct host *host, struct strings *warnings)
{
	if (!host->correction.passages)
		strings_add(
			warnings,
			"%s has no TCP exchange in common with the traces placed before it, so it is placed by its wall clock",
			host->path);
	else if (host->correction.error_ns < 0)
		strings_add(
			warnings,
			"no steady clock fits %s: some of its data seems to arrive %s before it is sent",
			host->path, format_duration(-host->correction.error_ns).text);
}

/* Each host is related to the first by the chain that leaves the least error. */
void hosts_relate_clocks(struct host *hosts, size_t count, struct strings *warnings)
{
	bool is_known[MAX_HOSTS] = {0};

	for (size_t i = 0; i < count; i++)
		hosts[i].correction = by_wall_clocks(hosts, &hosts[i]);
	for (struct host *known = hosts; known;) {
		struct host *next = NULL;

		is_known[known - hosts] = true;
		for (size_t i = 0; i < count; i++) {
			if (is_known[i])
				continue;
			offer(known, &hosts[i]);
			if (!next || is_better(&hosts[i].correction, &next->correction))
				next = &hosts[i];
		}
		if ((known = next))
			warn(known, warnings);
	}
}
