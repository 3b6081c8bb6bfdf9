/* Switching a light recording to full detail and back. */
#include <errno.h>

#include "probe/loader.h"
#include "record/collectors/collector.h"

/* The kernel side marks the moment in its ring, and each CPU then says what its thread is in. */
static int announce(struct live *live, uint32_t groups, struct error *err)
{
	int code = programs_call(&live->programs, "set_detail",
				 (const uint64_t[PROGRAM_ARGUMENTS]){groups});

	for (unsigned cpu = 0; !code && cpu < live->source.info.cpu_count; cpu++) {
		code = programs_run(&live->programs, "sync_cpu", (int)cpu);
		code = code == -ENXIO ? 0 : code; /* offline */
	}
	return code ? loader_explain(err, code, "change the recording's detail") : 0;
}

static int begin_detail(struct live *live, struct error *err)
{
	live->programs.detail_attachments = (struct attachments){0};
	if (programs_attach_detail(&live->programs, err) == 0) {
		uint32_t groups = live->programs.config.groups & EVENTS_HEAVY;
		struct error ignored;

		/* Perf events may be closed to this user, as hookline doctor tells. */
		if (faults_attach_ends(&live->programs, &live->programs.detail_attachments,
				       &ignored) < 0)
			groups &= ~EVENTS_FAULTS;
		if (announce(live, groups, err) == 0)
			return 0;
	}
	attachments_close(&live->programs.detail_attachments);
	return -1;
}

static int end_detail(struct live *live, struct error *err)
{
	int status = announce(live, 0, err);

	attachments_close(&live->programs.detail_attachments);
	return status;
}

int live_set_detail(struct live *live, bool is_detailed, struct error *err)
{
	int status = 0;

	pthread_mutex_lock(&live->detach_lock);
	if (!live->is_detached)
		status = is_detailed ? begin_detail(live, err) : end_detail(live, err);
	pthread_mutex_unlock(&live->detach_lock);
	return status;
}
