/* Attach points that the kernel can list. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <fts.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

#include "base/affix.h"
#include "prog/inventory/origin.h"

/* Link types that are newer than the oldest headers this builds with. */
enum { LINK_NETFILTER = 10, LINK_TCX, LINK_UPROBE_MULTI, LINK_NETKIT };
enum { MAX_CGROUP_PROGRAMS = 64 };

void origin_add(struct loaded_program *program, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args);

	va_end(args);
	if (program && !strings_contain(&program->attach_points, text))
		strings_add(&program->attach_points, "%s", text);
	free(text);
}

static const char *type_name(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf ? btf__type_by_id(btf, id) : NULL;

	return type ? btf__name_by_offset(btf, type->name_off) : "?";
}

static void add_function(struct loaded_program *program, const struct bpf_link_info *link,
			 struct btf **kernel_btf)
{
	static const char lsm_prefix[] = "bpf_lsm_";
	uint32_t id = link->tracing.target_btf_id;
	const char *kind = libbpf_bpf_attach_type_str(link->tracing.attach_type) ?: "trace";
	struct btf *module_btf = NULL;

	/* Only a target in the kernel has a BTF object; any other is a program. */
	if (program->type == BPF_PROG_TYPE_EXT ||
	    program->attach_btf_object != link->tracing.target_obj_id) {
		origin_add(program, "%s:program %u",
			   program->type == BPF_PROG_TYPE_EXT ? "freplace" : kind,
			   link->tracing.target_obj_id);
		return;
	}
	*kernel_btf = *kernel_btf ?: btf__load_vmlinux_btf();
	if (*kernel_btf && id >= btf__type_cnt(*kernel_btf))
		module_btf =
			btf__load_from_kernel_by_id_split(program->attach_btf_object, *kernel_btf);
	const char *name = type_name(module_btf ?: *kernel_btf, id);

	if (starts_with(name, lsm_prefix))
		origin_add(program, "lsm:%s", name + strlen(lsm_prefix));
	else
		origin_add(program, "%s:%s", strchr(kind, '_') ? strchr(kind, '_') + 1 : kind,
			   name);
	btf__free(module_btf);
}

static void add_tracepoint(struct loaded_program *program, int link_fd)
{
	char name[128] = "";
	struct bpf_link_info info = {
		.raw_tracepoint = {.tp_name = (uintptr_t)name, .tp_name_len = sizeof(name)}};
	uint32_t size = sizeof(info);

	bpf_obj_get_info_by_fd(link_fd, &info, &size);
	origin_add(program, "raw_tp:%s", name);
}

static void add_device(struct loaded_program *program, const char *kind, uint32_t index)
{
	char name[IF_NAMESIZE];

	origin_add(program, "%s:%s", kind, if_indextoname(index, name) ?: "?");
}

static void add_link(struct inventory *programs, int fd, struct btf **kernel_btf)
{
	struct bpf_link_info link = {0};
	uint32_t size = sizeof(link);
	struct loaded_program *program = bpf_obj_get_info_by_fd(fd, &link, &size) == 0
						 ? inventory_find(programs, link.prog_id)
						 : NULL;

	if (!program)
		return;
	switch (link.type) {
	case BPF_LINK_TYPE_RAW_TRACEPOINT:
		return add_tracepoint(program, fd);
	case BPF_LINK_TYPE_TRACING:
		return add_function(program, &link, kernel_btf);
	case BPF_LINK_TYPE_CGROUP:
		return origin_add(program, "%s",
				  libbpf_bpf_attach_type_str(link.cgroup.attach_type) ?: "cgroup");
	case BPF_LINK_TYPE_XDP:
		return add_device(program, "xdp", link.xdp.ifindex);
	/* These two begin with the device, as XDP's does. */
	case LINK_TCX:
		return add_device(program, "tcx", link.xdp.ifindex);
	case LINK_NETKIT:
		return add_device(program, "netkit", link.xdp.ifindex);
	case LINK_NETFILTER:
		return origin_add(program, "netfilter");
	case LINK_UPROBE_MULTI:
		return origin_add(program, "uprobe_multi");
	case BPF_LINK_TYPE_PERF_EVENT:
		/* The owner's descriptor may have told which. */
		if (program->attach_points.count)
			return;
		/* fall through */
	default:
		origin_add(program, "%s", libbpf_bpf_link_type_str(link.type) ?: "link");
	}
}

static void add_links(struct inventory *programs)
{
	struct btf *kernel_btf = NULL;

	for (uint32_t id = 0; bpf_link_get_next_id(id, &id) == 0;) {
		int fd = bpf_link_get_fd_by_id(id);

		if (fd < 0)
			continue;
		add_link(programs, fd, &kernel_btf);
		close(fd);
	}
	btf__free(kernel_btf);
}

static void add_tail_calls(struct inventory *programs)
{
	struct ids maps = {0};

	vec_for_each(program, programs)
		vec_for_each(map, &program->maps)
			ids_add(&maps, *map);
	vec_for_each(map, &maps) {
		struct map_facts facts;
		struct ids targets = {0};

		map_describe(*map, &facts, &targets);
		vec_for_each(target, &targets)
			origin_add(inventory_find(programs, *target), "tail_call:%s", facts.name);
		vec_free(&targets);
	}
	vec_free(&maps);
}

static void add_cgroup(struct inventory *programs, const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return;
	for (int type = 0; type < __MAX_BPF_ATTACH_TYPE; type++) {
		const char *name = libbpf_bpf_attach_type_str(type);
		uint32_t ids[MAX_CGROUP_PROGRAMS], count = MAX_CGROUP_PROGRAMS, flags;

		if (!name || !starts_with(name, "cgroup_") ||
		    bpf_prog_query(fd, type, 0, &flags, ids, &count) != 0)
			continue;
		for (uint32_t i = 0; i < count; i++)
			origin_add(inventory_find(programs, ids[i]), "%s", name);
	}
	close(fd);
}

/* systemd and container runtimes attach without links. */
static void add_cgroups(struct inventory *programs)
{
	bool is_needed = false;

	vec_for_each(program, programs)
		is_needed |= !program->attach_points.count &&
			     (program->type == BPF_PROG_TYPE_SOCK_OPS ||
			      strstr(program_type_name(program->type), "cgroup"));
	FTS *walk = is_needed ? fts_open((char *[]){"/sys/fs/cgroup", NULL},
					 FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL)
			      : NULL;

	if (!walk)
		return;
	for (FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info == FTS_D)
			add_cgroup(programs, entry->fts_path);
	fts_close(walk);
}

/* So does "ip link set xdp". */
static void add_devices(struct inventory *programs)
{
	bool is_needed = false;

	vec_for_each(program, programs)
		is_needed |= program->type == BPF_PROG_TYPE_XDP;
	struct if_nameindex *devices = is_needed ? if_nameindex() : NULL;

	if (!devices)
		return;
	for (struct if_nameindex *device = devices; device->if_index; device++) {
		uint32_t id = 0;

		if (bpf_xdp_query_id((int)device->if_index, 0, &id) == 0)
			add_device(inventory_find(programs, id), "xdp", device->if_index);
	}
	if_freenameindex(devices);
}

void origin_find_attachments(struct inventory *programs)
{
	add_links(programs);
	add_tail_calls(programs);
	add_cgroups(programs);
	add_devices(programs);
}
