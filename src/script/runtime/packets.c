/* The pcap files that skboutput() writes. */
#include <errno.h>

#include "base/units.h"
#include "script/runtime/runtime.h"

#define PCAP_NANOSECOND_MAGIC 0xa1b23c4d

enum { LINKTYPE_RAW = 101, SNAP_BYTES = 65535 };

struct pcap_header {
	uint32_t magic;
	uint16_t major, minor;
	uint32_t reserved[2];
	uint32_t snap_bytes;
	uint32_t link_type;
};

struct pcap_record {
	uint32_t seconds, nanoseconds;
	uint32_t kept_bytes, whole_bytes;
};

static FILE **file_of(struct runtime *runtime, const char *path)
{
	return dict_ensure(&runtime->packet_files, path, strlen(path), sizeof(FILE *))->value;
}

void packets_open(struct runtime *runtime)
{
	static const struct pcap_header header = {.magic = PCAP_NANOSECOND_MAGIC,
						  .major = 2,
						  .minor = 4,
						  .snap_bytes = SNAP_BYTES,
						  .link_type = LINKTYPE_RAW};

	vec_for_each(action, &runtime->script->actions) {
		if ((*action)->kind != ACTION_PACKET || runtime->options.is_dry_run)
			continue;
		FILE **file = file_of(runtime, (*action)->text);

		if (*file)
			continue;
		*file = fopen((*action)->text, "we");
		if (!*file)
			fail(runtime->script, (*action)->at, "cannot write %s: %s", (*action)->text,
			     strerror(errno));
		fwrite(&header, sizeof(header), 1, *file);
	}
}

void packets_write(struct runtime *runtime, const char *path, const struct packet_event *event,
		   size_t size_bytes)
{
	uint64_t wall_ns = runtime->boot_ns + event->time_ns;
	struct pcap_record record = {.seconds = wall_ns / NS_PER_S,
				     .nanoseconds = wall_ns % NS_PER_S,
				     .kept_bytes = size_bytes - sizeof(*event),
				     .whole_bytes = event->length};
	FILE *file = *file_of(runtime, path);

	fwrite(&record, sizeof(record), 1, file);
	fwrite(event->bytes, 1, record.kept_bytes, file);
}

void packets_close(struct runtime *runtime)
{
	vec_for_each(entry, &runtime->packet_files.entries) {
		FILE *file = *(FILE **)(*entry)->value;

		if (file && (ferror(file) | fclose(file)) && !runtime->write_code)
			runtime->write_code = errno ? errno : EIO;
	}
	dict_free(&runtime->packet_files, NULL);
}
