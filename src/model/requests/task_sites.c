/* Takes in the samples of parked tasks, and sums them by site. */
#include <string.h>

#include "base/stack_weights.h"
#include "model/requests/tasks.h"

const struct task_sites *model_task_sites(const struct model *model)
{
	static const struct task_sites none;

	return model->requests && model->requests->tasks ? &model->requests->tasks->sites : &none;
}

static struct task_site *site_of(struct request_tasks *tasks, const struct parked *parked)
{
	uintptr_t key[] = {(uintptr_t)parked->stack, parked->wait};
	struct dict_entry *entry =
		dict_ensure(&tasks->site_keys, key, sizeof(key), sizeof(struct task_site));
	struct task_site *site = entry->value;

	if (!site->stack) {
		*site = (struct task_site){.stack = parked->stack,
					   .index = entry->index,
					   .wait = parked->wait,
					   .is_serving = parked->is_serving};
		vec_push(&tasks->sites.all, site);
	}
	if (parked->tasks > site->most_tasks) {
		site->pid = parked->process->pid;
		memcpy(site->comm, parked->process->comm, COMM_BYTES);
		site->most_tasks = parked->tasks;
	}
	return site;
}

static struct task_sample *sample_of(struct request_tasks *tasks, struct server *server,
				     const struct parked *parked)
{
	struct task_sample *sample = server->task_sample ?: mem_alloc(sizeof(*sample));

	server->task_sample = sample;
	if (sample->time_ns == parked->time_ns)
		return sample;
	tasks_pair(tasks, server);
	sample->time_ns = parked->time_ns;
	sample->period_ns = parked->period_ns;
	sample->sampled_ns += parked->period_ns;
	sample->count++;
	tasks->sites.sampled_ns = max_u64(tasks->sites.sampled_ns, sample->sampled_ns);
	return sample;
}

void tasks_add_parked(struct requests *requests, const struct parked *parked, bool is_selected)
{
	struct server *server =
		map_ensure(&requests->servers, parked->process->serial, sizeof(*server));

	requests->tasks = requests->tasks ?: mem_alloc(sizeof(*requests->tasks));
	struct task_sample *sample = sample_of(requests->tasks, server, parked);

	if (parked->wait == TASK_WAITS_UNSEEN)
		return;
	struct task_site *site = site_of(requests->tasks, parked);

	site->is_selected |= is_selected;
	site->samples++;
	site->total_ns += parked->tasks * parked->period_ns;
	site->present_ns += parked->period_ns;
	vec_push(&sample->unpaired, (struct site_count){.site = site, .tasks = parked->tasks});
}

void tasks_add_sample(struct requests *requests, const struct server *server,
		      const struct sample *sample)
{
	if (server->task_sample)
		stacks_add(&requests->tasks->sites.computing, sample->stacks.user,
			   sample->period_ns);
}

void tasks_end_server(struct requests *requests, struct server *server)
{
	if (!server->task_sample)
		return;
	tasks_pair(requests->tasks, server);
	vec_free(&server->task_sample->unpaired);
	free(server->task_sample);
}

static void release_site(void *site)
{
	map_free(&((struct task_site *)site)->beside, free);
}

void tasks_destroy(struct request_tasks *tasks)
{
	if (!tasks)
		return;
	tasks_free_pairings(tasks);
	vec_free(&tasks->sites.all);
	map_free(&tasks->sites.computing, free);
	dict_free(&tasks->site_keys, release_site);
	free(tasks);
}
