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

static bool matches(const struct thread_filter *filter, const char *comm, uint32_t id, uint32_t pid)
{
	bool has_comm = !filter->comms.count;
	bool has_tid = !filter->tids.count;

	vec_for_each(glob, &filter->comms)
		has_comm |= matches_comm(*glob, comm);
	vec_for_each(tid, &filter->tids)
		has_tid |= *tid == id;
	return has_comm && has_tid && (!filter->pid || filter->pid == pid);
}

bool model_filters_requests(const struct model *model)
{
	return model->filter && (model->filter->services.count || model->filter->endpoints.count);
}

/* By its name, its address, or its name and port: "postgres", "*:5432", "api:8080". */
static bool matches_service(const struct thread_filter *filter, const struct service *service)
{
	const char *port = strrchr(service->address, ':');
	char both[COMM_BYTES + 8];

	snprintf(both, sizeof(both), "%s%s", service->name, port ? port : "");
	vec_for_each(glob, &filter->services)
		if (matches_comm(*glob, service->name) || fnmatch(*glob, both, 0) == 0 ||
		    strcmp(*glob, service->address) == 0 ||
		    fnmatch(*glob, service->address, 0) == 0)
			return true;
	return !filter->services.count;
}

bool filter_selects_endpoint(struct model *model, const struct endpoint *endpoint)
{
	const struct thread_filter *filter = model->filter;

	if (!model_filters_requests(model))
		return true;
	bool has_name = !filter->endpoints.count;

	vec_for_each(glob, &filter->endpoints)
		has_name |= strcmp(*glob, endpoint->name) == 0 ||
			    fnmatch(*glob, endpoint->name, 0) == 0;
	if (model->endpoints_seen.count <= MAX_NAMES_LISTED)
		strings_add(&model->endpoints_seen, "%s: %s", endpoint->service->name,
			    endpoint->name);
	return has_name && matches_service(filter, endpoint->service);
}

/* With --service alone, all of that program's time counts, and not only that for requests. */
static bool is_of_service(const struct thread_filter *filter, const char *process_comm)
{
	return !filter->endpoints.count &&
	       matches_service(filter, &(struct service){.name = process_comm, .address = ""});
}

bool model_selects(const struct model *model, const struct who *who)
{
	if (!model_filters_requests(model))
		return !model->filter || matches(model->filter, who->comm, who->tid, who->pid);
	const struct thread *thread = model_thread(model, who->tid);

	return thread && thread->was_selected;
}

void task_select(struct model *model, struct task *task)
{
	struct thread *thread = &task->thread;

	thread->is_selected =
		!model->filter ||
		(matches(model->filter, thread->comm, thread->tid,
			 thread->process ? thread->process->pid : 0) &&
		 (task->serves_selected ||
		  is_of_service(model->filter, thread->process ? thread->process->comm : "")));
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

	if (!model_is_filtered(model) || model->has_matched)
		return;
	if (model_filters_requests(model)) {
		char *seen = strings_join(&model->endpoints_seen, ", ");

		strings_add(warnings, "no request matches the filter; the endpoints seen: %s%s",
			    *seen ? seen : "none",
			    model->endpoints_seen.count > MAX_NAMES_LISTED ? ", ..." : "");
		free(seen);
		return;
	}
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

bool thread_filter_is_given(const struct thread_filter *filter)
{
	return filter->comms.count || filter->tids.count || filter->pid || filter->services.count ||
	       filter->endpoints.count;
}

bool model_is_filtered(const struct model *model)
{
	return model->filter && thread_filter_is_given(model->filter);
}
