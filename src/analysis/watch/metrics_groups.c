/* The groups that threads are counted in: their names, their bound and their end. */
#include <string.h>

#include "analysis/rows.h"
#include "analysis/watch/metrics_state.h"
#include "base/text.h"

/* Kubernetes' longest NAMESPACE/POD/CONTAINER fits. */
enum { MAX_NAME_BYTES = 384 };

/* How long a container's name is waited for, and then remembered. */
#define CONTAINER_NAME_NS (60 * NS_PER_S)

/* The name is NAMESPACE/POD/CONTAINER or CONTAINER, unless it is a path or is in brackets. */
static struct container_labels labels_of(const char *name)
{
	const char *first = strchr(name, '/');
	const char *last = strrchr(name, '/');

	if (strchr("/[", *name))
		return (struct container_labels){0};
	if (first == last)
		return (struct container_labels){.container = mem_string(name)};
	return (struct container_labels){.pod_namespace = mem_copy(name, first - name),
					 .pod = mem_copy(first + 1, last - first - 1),
					 .container = mem_string(last + 1)};
}

/* Names are escaped first, so that two groups can never be shown as one label. */
struct group *group_named(struct metrics *self, const char *raw_name)
{
	size_t length = strlen(raw_name);
	/* A cgroup's path tells most at its end. */
	char *name = text_escape(raw_name + length - min_u64(length, MAX_NAME_BYTES));
	uint64_t key = hash_bytes(name, strlen(name));
	struct group *group = map_get(&self->groups, key);

	if (!group && self->groups.count <= self->settings.max_groups) {
		group = map_ensure(&self->groups, key, sizeof(*group));
		group->name = mem_string(name);
		if (self->settings.grouping == GROUP_BY_CONTAINER)
			group->labels = labels_of(name);
	}
	if (!group || strcmp(group->name, name) != 0)
		group = self->rest;
	group->used_ns = model_now_ns(self->model);
	free(name);
	return group;
}

/* Each try that fails doubles the wait for the next. */
static void look_for_name(struct metrics *self, struct cgroup_container *container,
			  const char *path)
{
	uint64_t now_ns = model_now_ns(self->model);
	bool may_follow;

	container->name = self->settings.name_container(path, &may_follow);
	container->retry_ns = may_follow ? 2 * now_ns - container->first_ns : 0;
}

static const char *container_name(struct metrics *self, uint64_t cgroup_id, const char *path)
{
	struct cgroup_container *container = map_get(&self->containers, cgroup_id);

	if (!container) {
		container = map_ensure(&self->containers, cgroup_id, sizeof(*container));
		container->first_ns = model_now_ns(self->model);
		look_for_name(self, container, path);
	}
	/* Every pod has a pause container, and with CRI-O monitors, which must not use up groups.
	 */
	return container->name ?: strstr(path, "kubepods") ? "[unnamed]" : path;
}

static bool goes_by_cgroup(const struct metrics *self)
{
	return self->settings.grouping == GROUP_BY_CGROUP ||
	       self->settings.grouping == GROUP_BY_CONTAINER;
}

static struct group *choose_group(struct metrics *self, const struct thread *thread)
{
	if (thread->is_kernel)
		return group_named(self, "[kernel]");
	if (self->settings.grouping == GROUP_BY_PROCESS)
		return group_named(self, thread->process->comm);
	if (self->settings.grouping == GROUP_BY_THREAD)
		return group_named(self, thread_pool_name(thread->comm).text);
	const char *path = model_name(self->model, NAME_CGROUP, thread->cgroup_id);

	if (path && self->settings.grouping == GROUP_BY_CONTAINER)
		path = container_name(self, thread->cgroup_id, path);
	return path ? group_named(self, path) : self->rest;
}

void group_leave(struct metrics *self, struct membership *member)
{
	if (!member->group)
		return;
	member->group->counts[COUNT_THREADS]--;
	member->group->used_ns = model_now_ns(self->model);
	member->group = NULL;
}

struct group *group_of(struct metrics *self, const struct thread *thread)
{
	struct membership *member = vec_slot(&self->members, thread->index);
	uint64_t key[2] = {thread->cgroup_id};

	if (!goes_by_cgroup(self))
		memcpy(key,
		       self->settings.grouping == GROUP_BY_THREAD ? thread->comm
								  : thread->process->comm,
		       sizeof(key));
	if (member->group && memcmp(key, member->key, sizeof(key)) == 0)
		return member->group;
	group_leave(self, member);
	*member = (struct membership){.group = choose_group(self, thread), .key = {key[0], key[1]}};
	member->group->counts[COUNT_THREADS]++;
	return member->group;
}

/* A connection can outlive the thread that made it, and its process too. */
struct group *group_of_owner(struct metrics *self, const struct who *who)
{
	const struct thread *thread = model_thread(self->model, who->tid);

	if (!thread || thread->process->pid != who->pid)
		thread = self->settings.grouping == GROUP_BY_THREAD && *who->comm
				 ? NULL
				 : model_thread(self->model, who->pid);
	if (thread)
		return group_of(self, thread);
	if (goes_by_cgroup(self) || !*who->comm)
		return self->rest;
	return group_named(self, self->settings.grouping == GROUP_BY_THREAD
					 ? thread_pool_name(who->comm).text
					 : who->comm);
}

static void free_group(void *value)
{
	struct group *group = value;

	for (int timing = 0; timing < TIMINGS; timing++)
		hist_free(&group->timings[timing]);
	map_free(&group->endpoints, NULL);
	free(group->labels.pod_namespace);
	free(group->labels.pod);
	free(group->labels.container);
	free(group->name);
	free(group);
}

static void expire_groups(struct metrics *metrics)
{
	VEC(uint64_t) keys = {0};

	map_for_each(entry, &metrics->groups) {
		const struct group *group = entry->value;

		if (group != metrics->rest && !group->counts[COUNT_THREADS] &&
		    model_now_ns(metrics->model) >= group->used_ns + metrics->settings.forget_ns)
			vec_push(&keys, entry->key);
	}
	vec_for_each(key, &keys)
		free_group(map_remove(&metrics->groups, *key));
	/* Those that found no room choose again. */
	vec_for_each(member, &metrics->members)
		if (keys.count && member->group == metrics->rest)
			group_leave(metrics, member);
	vec_free(&keys);
}

static void free_container(void *value)
{
	free(((struct cgroup_container *)value)->name);
	free(value);
}

static void retry_name(struct metrics *self, uint64_t cgroup_id, struct cgroup_container *container)
{
	look_for_name(self, container, model_name(self->model, NAME_CGROUP, cgroup_id) ?: "");
	if (!container->name)
		return;
	vec_for_each(member, &self->members)
		if (member->key[0] == cgroup_id)
			group_leave(self, member);
}

static void update_containers(struct metrics *self)
{
	uint64_t now_ns = model_now_ns(self->model);
	VEC(uint64_t) old = {0};

	map_for_each(entry, &self->containers) {
		struct cgroup_container *container = entry->value;

		if (now_ns >= container->first_ns + CONTAINER_NAME_NS)
			vec_push(&old, entry->key);
		if (container->retry_ns && now_ns >= container->retry_ns)
			retry_name(self, entry->key, container);
	}
	vec_for_each(key, &old)
		free_container(map_remove(&self->containers, *key));
	vec_free(&old);
}

void groups_update(struct metrics *self)
{
	update_containers(self);
	expire_groups(self);
}

void groups_free(struct metrics *self)
{
	map_free(&self->groups, free_group);
	map_free(&self->containers, free_container);
	vec_free(&self->members);
}
