#include "analysis/parallel.h"

#include <pthread.h>

#include "trace/reader.h"

struct worker {
	struct job_group group;
	const char *path;
	const struct scope *scope;
	pthread_t thread;
	bool has_thread;
	int status;
	struct error err;
};

static void *work(void *data)
{
	struct worker *worker = data;
	struct source *source = reader_open(worker->path, &worker->err);

	worker->status = -1;
	if (!source)
		return NULL;
	worker->status = analyses_run(source, worker->group.jobs, worker->group.job_count,
				      worker->scope, NULL, &worker->err);
	source->close(source);
	return NULL;
}

int parallel_run(struct source *source, const char *path, const struct job_group *groups,
		 size_t group_count, const struct scope *scope, struct error *err)
{
	struct worker *workers = mem_array(group_count, sizeof(*workers));

	for (size_t i = 1; i < group_count; i++) {
		workers[i] = (struct worker){.group = groups[i], .path = path, .scope = scope};
		workers[i].has_thread =
			pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0;
	}
	int status = analyses_run(source, groups[0].jobs, groups[0].job_count, scope, NULL, err);

	for (size_t i = 1; i < group_count; i++) {
		if (workers[i].has_thread)
			pthread_join(workers[i].thread, NULL);
		else
			work(&workers[i]);
		if (status == 0 && workers[i].status < 0) {
			status = -1;
			*err = workers[i].err;
		}
	}
	free(workers);
	return status;
}
