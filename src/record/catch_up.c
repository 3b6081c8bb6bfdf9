#include "record/catch_up.h"

#include "base/thread.h"
#include "base/units.h"
#include "target/priority.h"

/*
 * If a round this long does not take a quarter off what is unread, hookline is too slow even with a
 * CPU to itself. It then rests, because losing events is better than taking that CPU from the
 * target.
 */
#define ROUND_NS (200 * NS_PER_MS)
#define REST_NS NS_PER_S

void catch_up_stop(struct catch_up *catch_up)
{
	if (catch_up->is_on)
		priority_set_real_time(false);
	*catch_up = (struct catch_up){0};
}

static void begin_round(struct catch_up *catch_up, double unread_share)
{
	*catch_up = (struct catch_up){.is_on = true,
				      .threads = thread_pipeline_count(),
				      .unread_share = unread_share,
				      .until_ns = clock_now_ns() + ROUND_NS};
	priority_set_real_time(true);
}

static void end_round(struct catch_up *catch_up, double unread_share)
{
	if (unread_share < 0.75 * catch_up->unread_share) {
		begin_round(catch_up, unread_share);
		return;
	}
	catch_up_stop(catch_up);
	catch_up->until_ns = clock_now_ns() + REST_NS;
}

void catch_up_update(struct catch_up *catch_up, double unread_share, bool is_done)
{
	if (!catch_up->is_on) {
		if (unread_share * BEHIND_PART > 1 && clock_now_ns() >= catch_up->until_ns)
			begin_round(catch_up, unread_share);
	} else if (is_done) {
		catch_up_stop(catch_up);
	} else if (thread_pipeline_count() > catch_up->threads) {
		/* A flood starts more threads, and one without that priority would hold up the
		 * rest. */
		begin_round(catch_up, unread_share);
	} else if (clock_now_ns() >= catch_up->until_ns) {
		end_round(catch_up, unread_share);
	}
}
