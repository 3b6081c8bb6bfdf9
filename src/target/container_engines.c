/* The names of containers, from the files of the kubelet, Docker, Podman, CRI-O and containerd. */
#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <jansson.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/file.h"
#include "base/units.h"
#include "target/container.h"

typedef void read_state(struct containers *containers, const char *path, const json_t *state);

static json_t *load(struct containers *containers, const char *path)
{
	struct bytes content = {0};
	struct error err = {0};
	struct stat status;
	json_t *state = NULL;

	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	    file_read(path, 64 * MIB, &content, &err) == 0)
		state = json_loadb((const char *)content.items, content.count, 0, NULL);
	containers->was_denied |= err.code == EACCES;
	vec_free(&content);
	return state;
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* A name goes into messages, where a new line would pass for hookline's own. */
static void add_plain_name(struct container *container, const char *name)
{
	if (name && !strchr(name, '\n'))
		strings_add(&container->names, "%s", name);
}

static void add_pod_names(struct container *container, const char *pod_namespace, const char *pod,
			  const char *name)
{
	if (container->pod || !pod || !name)
		return;
	char *full_name = mem_printf("%s/%s/%s", pod_namespace ?: "default", pod, name);

	if (!strchr(full_name, '\n')) {
		container->pod = mem_copy(full_name, strrchr(full_name, '/') - full_name);
		add_plain_name(container, full_name);
		add_plain_name(container, strchr(full_name, '/') + 1);
		add_plain_name(container, name);
	}
	free(full_name);
}

/* Cuts the text at each underscore, which no name in Kubernetes has. False unless count parts. */
static bool split_name(char *text, char **parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		parts[i] = strsep(&text, "_");
	return parts[count - 1] && !text;
}

/* CRI-O and cri-dockerd call a pod's container k8s_CONTAINER_POD_NAMESPACE_UID_ATTEMPT. */
static void add_name(struct containers *containers, const char *id, const char *name)
{
	if (!id || !name || (containers->only_id && strcmp(id, containers->only_id) != 0))
		return;
	struct container *container = containers_get(containers, id);
	char *copy = mem_string(name += *name == '/');
	bool is_in_pod = starts_with(name, "k8s_");
	char *parts[6];

	/* The one named POD only holds the pod's namespaces open. */
	if (is_in_pod && split_name(copy, parts, ARRAY_COUNT(parts)) &&
	    strcmp(parts[1], "POD") != 0)
		add_pod_names(container, parts[3], parts[2], parts[1]);
	if (!is_in_pod || !containers->only_id)
		add_plain_name(container, name);
	free(copy);
}

/* POD_NAMESPACE_CONTAINER-ID.log. A long one is cut short, and loses the end of the id. */
static void read_log_name(struct containers *containers, char *name)
{
	char *ending = strrchr(name, '.');
	char *dash = strrchr(name, '-');
	char *parts[3];

	if (!dash || !ending || ending - dash <= SHORT_ID_DIGITS || strcmp(ending, ".log") != 0)
		return;
	*dash = 0;
	vec_for_each(container, &containers->all)
		if (strncmp(container->id, dash + 1, ending - dash - 1) == 0 &&
		    split_name(name, parts, ARRAY_COUNT(parts)))
			add_pod_names(container, parts[1], parts[0], parts[2]);
}

/*
 * Whatever the engine, the kubelet has a link to each container's log. Only the links' names are
 * read, so a pod needs neither the logs nor the engine's files, which hold others' secrets.
 */
static void read_kubelet(struct containers *containers)
{
	char *path = mem_printf("%s/var/log/containers", containers->root);
	DIR *folder = opendir(path);

	for (struct dirent *entry; folder && (entry = readdir(folder));)
		read_log_name(containers, entry->d_name);
	if (folder)
		closedir(folder);
	free(path);
}

static void read_docker(struct containers *containers, const char *path, const json_t *state)
{
	add_name(containers, text_of(state, "ID"), text_of(state, "Name"));
}

/* CRI-O keeps its containers in the same store. */
static void read_podman(struct containers *containers, const char *path, const json_t *state)
{
	for (size_t i = 0; i < json_array_size(state); i++) {
		const char *id = text_of(json_array_get(state, i), "id");
		const json_t *names = json_object_get(json_array_get(state, i), "names");

		for (size_t j = 0; j < json_array_size(names); j++)
			add_name(containers, id, json_string_value(json_array_get(names, j)));
	}
}

/* ctr takes any word for an id, so the cgroup is told by the first process, which may be below it.
 */
static char *folder_of_task(const char *root, const char *task, const char *id)
{
	char *path = mem_printf("%s/init.pid", task);
	char *cgroup = NULL;
	char *folder = NULL;
	char pid[16];

	if (file_read_line(path, pid, sizeof(pid))) {
		free(path);
		path = mem_printf("%s/proc/%s/cgroup", root, pid);
		cgroup = file_read_field(path, "0::");
	}
	for (char *part = cgroup; part && *part && !folder;) {
		size_t length = strcspn(++part, "/");

		if (length == strlen(id) && strncmp(part, id, length) == 0)
			folder = mem_printf("%s/sys/fs/cgroup%.*s", root,
					    (int)(part + length - cgroup), cgroup);
		part += length;
	}
	free(cgroup);
	free(path);
	return folder;
}

static void read_containerd(struct containers *containers, const char *path, const json_t *state)
{
	const json_t *notes = json_object_get(state, "annotations");
	char *task = mem_copy(path, strrchr(path, '/') - path);
	struct container *container = containers_get(containers, strrchr(task, '/') + 1);

	add_pod_names(container, text_of(notes, "io.kubernetes.cri.sandbox-namespace"),
		      text_of(notes, "io.kubernetes.cri.sandbox-name"),
		      text_of(notes, "io.kubernetes.cri.container-name"));
	add_plain_name(container, text_of(notes, "nerdctl/name"));
	if (!container->folder)
		container->folder = folder_of_task(containers->root, task, container->id);
	free(task);
}

/* files is a glob, in which ID stands for a container's. */
static void read_all(struct containers *containers, const char *folder, const char *files,
		     read_state *read)
{
	if (containers->only_id && containers->all.items[0].names.count)
		return;
	const char *id = strstr(files, "ID");
	char *top = mem_printf("%s%s", containers->root, folder);
	char *pattern = id ? mem_printf("%s/%.*s%s%s", top, (int)(id - files), files,
					containers->only_id ?: "*", id + strlen("ID"))
			   : mem_printf("%s/%s", top, files);
	glob_t found = {0};

	containers->was_denied |= access(top, R_OK | X_OK) < 0 && errno == EACCES;
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		json_t *state = load(containers, found.gl_pathv[i]);

		if (state)
			read(containers, found.gl_pathv[i], state);
		json_decref(state);
	}
	globfree(&found);
	free(pattern);
	free(top);
}

#define DOCKER_FILES "containers/ID/config.v2.json"
#define PODMAN_FILES "*-containers/*containers.json"
#define CONTAINERD_FILES "io.containerd.runtime.v2.task/*/ID/config.json"

static void read_docker_settings(struct containers *containers, const char *path,
				 const json_t *state)
{
	if (text_of(state, "data-root"))
		read_all(containers, text_of(state, "data-root"), DOCKER_FILES, read_docker);
}

/* Those of the user who runs hookline, or ran sudo. */
static void read_rootless(struct containers *containers)
{
	const char *name = secure_getenv("SUDO_USER");
	const struct passwd *user = name && !getuid() ? getpwnam(name) : getpwuid(getuid());

	if (!user)
		return;
	read_all(containers, user->pw_dir, ".local/share/docker/" DOCKER_FILES, read_docker);
	read_all(containers, user->pw_dir, ".local/share/containers/storage/" PODMAN_FILES,
		 read_podman);
}

void containers_read_engines(struct containers *containers)
{
	read_kubelet(containers);
	read_all(containers, "/var/lib/docker", DOCKER_FILES, read_docker);
	read_all(containers, "/var/snap/docker/common/var-lib-docker", DOCKER_FILES, read_docker);
	read_all(containers, "/etc/docker", "daemon.json", read_docker_settings);
	read_all(containers, "/var/lib/containers/storage", PODMAN_FILES, read_podman);
	read_all(containers, "/run/containerd", CONTAINERD_FILES, read_containerd);
	read_all(containers, "/run/k3s/containerd", CONTAINERD_FILES, read_containerd);
	read_rootless(containers);
}
