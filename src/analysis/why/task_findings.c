#include "analysis/why/task_findings.h"

#include <string.h>

#include "analysis/why/phrases.h"
#include "analysis/why/request_findings.h"
#include "analysis/why/thresholds.h"

/* The sites at which one function waits for one kind of thing. */
struct task_queue {
	struct cost cost;
	const struct task_site *largest;
};

static void add_site(struct dict *queues, const struct task_site *site)
{
	char *key = mem_printf("%u %s %s", site->wait, site->comm, stack_where(site->stack).text);
	struct task_queue *queue = dict_ensure(queues, key, strlen(key), sizeof(*queue))->value;

	cost_add(&queue->cost, NULL,
		 (struct charge){.count = site->samples,
				 .total_ns = site->total_ns - site->explained_ns},
		 site->stack);
	if (!queue->largest || site->total_ns > queue->largest->total_ns)
		queue->largest = site;
	free(key);
}

/* A sample that finds no task leaves no event, so the samples' own time would be too short. */
static double mean_tasks(const struct task_queue *queue, const struct model *model)
{
	return ratio(queue->cost.all.total_ns, model_now_ns(model) - model_start_ns(model));
}

/* One task that feeds slower ones is meant to wait for them, for room or for a permit. */
static bool is_real(const struct task_queue *queue, const struct model *model)
{
	double least_tasks =
		queue->largest->wait == TASK_WAITS_MUTEX ? TASKS_AT_MUTEX : TASKS_IN_QUEUE;

	return queue->cost.all.total_ns >= REAL_COST_NS && queue->cost.all.count >= TASK_SAMPLES &&
	       mean_tasks(queue, model) >= least_tasks;
}

static void add_finding(struct why_context *context, const struct task_sites *sites,
			const struct task_queue *queue)
{
	static const struct column columns[] = {
		EVIDENCE_COLUMNS("Stack"),
		{.key = "waits_for", .type = CELL_TEXT},
		{.key = "most_tasks", .type = CELL_COUNT},
		{.key = "holder", .type = CELL_TABLE},
	};
	static const struct table_shape shape = EVIDENCE_SHAPE(columns);
	const struct task_site *site = queue->largest;
	bool is_mutex = site->wait == TASK_WAITS_MUTEX;
	struct holder_activity holder =
		is_mutex ? task_holder_find(sites, site) : (struct holder_activity){0};
	char *sentence = task_holder_sentence(&holder);
	struct table *evidence = finding_add(
		context,
		&(struct finding){
			.kind = cause_finding_kind(is_mutex ? CAUSE_LOCK : CAUSE_QUEUED),
			.cost = &queue->cost,
			.summary = mem_printf(
				"On average %.1f tasks of %s waited%s for %s, and up to %s at once.%s",
				mean_tasks(queue, context->query->model), site->comm,
				cost_where(&queue->cost).text, task_wait_texts[site->wait],
				format_count(site->most_tasks).text, sentence),
			.advice = task_wait_advice(site->wait),
			.tool = "offcputime",
			.evidence = &shape,
			.impact = &(struct request_impact){0},
		});

	table_put_text(evidence, task_wait_names[site->wait]);
	table_put_int(evidence, site->most_tasks);
	evidence_put_holder(evidence, &holder);
	free(sentence);
}

static void release_queue(void *queue)
{
	cost_free(&((struct task_queue *)queue)->cost);
}

void task_findings_add(struct why_context *context)
{
	const struct task_sites *sites = model_task_sites(context->query->model);
	struct dict queues = {0};

	vec_for_each(site, &sites->all)
		if ((*site)->is_selected && task_wait_is_hold_up((*site)->wait) &&
		    (*site)->explained_ns < (*site)->total_ns / 2)
			add_site(&queues, *site);
	vec_for_each(entry, &queues.entries)
		if (is_real((*entry)->value, context->query->model))
			add_finding(context, sites, (*entry)->value);
	dict_free(&queues, release_queue);
}
