#include "view/top.h"

#include <curses.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "model/store.h"
#include "output/browser.h"
#include "output/screen.h"
#include "trace/dumps.h"
#include "trace/outfile.h"
#include "trace/reader.h"
#include "view/top_screen.h"

#define KEPT_NS (30 * NS_PER_S)
#define KEPT_BYTES (48 * MIB)
/* No events are read while the stacks are worked out, so it must not take long. */
#define STACKS_NS (5 * NS_PER_S)
#define RECENT_NAME "the recent past"

struct top {
	struct source source; /* the live one's events, once they are stored */
	struct source *live;
	const struct top_settings *settings;
	struct flight flight;
	struct store store;
	struct dumps dumps;
	struct strings *notes;
	struct top_rows rows;
	struct top_view view;
	struct document details; /* of a row; empty unless it is being read */
	struct browser browser;
	bool is_stale; /* the screen is */
	bool is_ending;
};

static ssize_t read_and_store(struct source *source, const struct event **events, struct error *err)
{
	struct top *self = (struct top *)source;
	ssize_t count = self->live->read(self->live, events, err);

	return count > 0 && store_add(&self->store, *events, count, err) < 0 ? -1 : count;
}

static void notify(struct top *self, char *notice)
{
	free(self->view.notice);
	self->view.notice = notice;
	top_view_show(&self->view, ERR);
}

/* One that fails does not end the screen. */
static void save(struct top *self)
{
	struct error err;

	if (store_flush(&self->store, &err) < 0 ||
	    dumps_write(&self->dumps, &self->flight, false, &err) < 0) {
		notify(self, mem_string(err.message));
		return;
	}
	const struct dump *dump = vec_last(&self->dumps.kept);

	strings_add(self->notes, "wrote the last %s to %s: %s",
		    format_duration(self->store.now_ns - flight_start_ns(&self->flight)).text,
		    dump->path, format_size(dump->size_bytes).text);
	notify(self, mem_string(*vec_last(self->notes)));
}

static struct source *open_recent_past(struct top *self, struct error *err)
{
	if (store_flush(&self->store, err) < 0)
		return NULL;
	int fd = file_open_temporary(err);

	if (fd < 0)
		return NULL;
	struct outfile *file = outfile_adopt(fcntl(fd, F_DUPFD_CLOEXEC, 3), RECENT_NAME,
					     flight_start_ns(&self->flight), err);
	bool is_whole = file && flight_replay(&self->flight, &file->sink, err) == 0 &&
			outfile_finish(file, err) == 0;

	outfile_close(file);
	if (!is_whole) {
		close(fd);
		return NULL;
	}
	lseek(fd, 0, SEEK_SET);
	return reader_adopt(fd, RECENT_NAME, err);
}

/* A proxy's endpoint has hardly any stacks, so its causes in the other tiers come first. */
static void add_part(struct document *details, const struct top_row *row, const struct job *job)
{
	bool is_causes = strcmp(job->analysis->name, "requests") == 0;

	if (is_causes && !row->filter.endpoints.count)
		return;
	if (is_causes)
		document_add(details, LINE_HEADING, "Where the time of %s went", row->title);
	else
		document_add(details, LINE_HEADING, "Stacks of %s, %s", row->title,
			     job->analysis->needs & EVENTS_SAMPLES ? "running" : "waiting");
	document_add_result(details, job->result);
}

static int describe_stacks(struct top *self, const struct top_row *row, struct error *err)
{
	const struct top_settings *settings = self->settings;
	struct source *recent = open_recent_past(self, err);

	if (!recent)
		return -1;
	uint64_t held_ns = self->store.now_ns - recent->info.start_ns;
	struct scope scope = {.filter = row->filter,
			      .from_ns = held_ns - min_u64(held_ns, STACKS_NS)};
	int status = analyses_run(recent, settings->stack_jobs, settings->stack_job_count, &scope,
				  NULL, err);

	for (size_t i = 0; i < settings->stack_job_count; i++) {
		struct job *job = &settings->stack_jobs[i];

		if (status == 0)
			add_part(&self->details, row, job);
		result_destroy(job->result);
		job->result = NULL;
	}
	recent->close(recent);
	return status;
}

static void open_details(struct top *self, const struct top_row *row)
{
	struct error err;

	vec_for_each(line, &row->finding)
		document_add(&self->details, line->kind, "%s", line->text);
	if (!row->finding.count && describe_stacks(self, row, &err) < 0)
		document_add(&self->details, LINE_PLAIN, "%s", err.message);
	self->browser = (struct browser){.page = &self->details};
}

static void close_details(struct top *self)
{
	browser_free(&self->browser);
	document_free(&self->details);
}

static void obey(struct top *self, int key)
{
	if (key == SCREEN_GONE || (key == 'q' && !self->details.count)) {
		self->is_ending = true;
		if (key != SCREEN_GONE)
			self->settings->stop();
	} else if (self->details.count) {
		if (!browser_press(&self->browser, key))
			close_details(self);
	} else {
		const struct top_row *row = top_view_show(&self->view, key);

		if (key == 's')
			save(self);
		else if (row && (key == '\n' || key == KEY_ENTER))
			open_details(self, row);
	}
	self->is_stale = true;
}

static int on_tick(void *context, const struct model *model, struct error *err)
{
	struct top *self = context;

	for (int key; !self->is_ending && (key = screen_read_key(0)) != ERR;)
		obey(self, key);
	if (self->is_ending || !self->is_stale)
		return 0;
	if (self->details.count) {
		browser_draw(&self->browser);
		refresh();
	} else {
		top_view_show(&self->view, ERR);
	}
	self->is_stale = false;
	return 0;
}

static int on_interval(void *context, struct result *interval, struct error *err)
{
	struct top *self = context;

	top_rows_update(&self->rows, interval);
	result_destroy(interval);
	self->is_stale = true;
	return 0;
}

int top_run(const struct top_settings *settings, struct source *source, struct strings *notes,
	    struct error *err)
{
	struct top self = {.source = {.info = source->info, .read = read_and_store},
			   .live = source,
			   .settings = settings,
			   .dumps = {.path = settings->trace_path},
			   .notes = notes,
			   .view = {.rows = &self.rows, .target = settings->target},
			   .is_stale = true};
	struct progress_sink sink = {.context = &self,
				     .on_interval = on_interval,
				     .on_tick = on_tick,
				     .takes_only_intervals = true};

	flight_init(&self.flight, KEPT_NS, KEPT_BYTES);
	store_init(&self.store, &source->info, &self.flight.sink);
	int status = analyses_run(&self.source, settings->jobs, settings->job_count,
				  &settings->scope, &sink, err);

	close_details(&self);
	top_view_free(&self.view);
	top_rows_free(&self.rows);
	dumps_free(&self.dumps);
	store_free(&self.store);
	flight_free(&self.flight);
	return status;
}
