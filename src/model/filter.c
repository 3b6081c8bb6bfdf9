/* Selecting threads by name and id. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "model/machine.h"

enum { MAX_NAMES_LISTED = 30 };

static bool matches_comm(const char *glob, const char *comm)
{
	const size_t kept = COMM_BYTES - 1;

	if (strcmp(glob, comm) == 0 || fnmatch(glob, comm, 0) == 0)
		return true;
	/* The kernel keeps only the beginning of a long name. */
	return strcspn(glob, "*?[") >= kept && strlen(comm) == kept &&
	       strncmp(glob, comm, kept) == 0;
}

static bool matches(const struct thread_filter *filter, const char *comm, uint32_t id)
{
	bool has_comm = !filter->comms.count;
	bool has_tid = !filter->tids.count;

	vec_for_each(glob, &filter->comms)
		has_comm |= matches_comm(*glob, comm);
	vec_for_each(tid, &filter->tids)
		has_tid |= *tid == id;
	return has_comm && has_tid;
}

bool model_selects(const struct model *model, const struct who *who)
{
	return !model->filter || matches(model->filter, who->comm, who->tid);
}

void task_select(struct model *model, struct task *task)
{
	struct thread *thread = &task->thread;

	thread->is_selected = !model->filter || matches(model->filter, thread->comm, thread->tid);
	task_recount(model, task);
	if (!model->is_open)
		return;
	thread->was_selected |= thread->is_selected;
	model->has_matched |= thread->is_selected;
	if (!model->has_matched && *thread->comm &&
	    model->comms_seen.entries.count <= MAX_NAMES_LISTED) {
		struct label seen;

		snprintf(seen.text, sizeof(seen.text), model->filter->tids.count ? "%s (%u)" : "%s",
			 thread->comm, thread->tid);
		dict_intern(&model->comms_seen, seen.text);
	}
}

void filter_add_warning(const struct model *model, struct strings *warnings)
{
	const struct thread_filter *filter = model->filter;
	struct strings names = {0};

	if (!filter || model->has_matched || (!filter->comms.count && !filter->tids.count))
		return;
	vec_for_each(entry, &model->comms_seen.entries)
		strings_add(&names, "%s", names.count < MAX_NAMES_LISTED ? (*entry)->key : "...");
	char *list = strings_join(&names, ", ");

	strings_add(warnings, "no thread matches %s; the names seen: %s",
		    !filter->tids.count	  ? "--comm"
		    : filter->comms.count ? "--comm and --tid"
					  : "--tid",
		    *list ? list : "none");
	free(list);
	strings_free(&names);
}

bool model_is_filtered(const struct model *model)
{
	return model->filter && (model->filter->comms.count || model->filter->tids.count);
}
