/* What the parts of a running script share. */
#pragma once

#include "probe/main_thread.h"
#include "record/collectors/mapping_feed.h"
#include "record/collectors/stack_namer.h"
#include "script/check/maps.h"
#include "script/probes/probe.h"
#include "script/runtime/run.h"
#include "script/runtime/unwinder.h"

/* Stacks by their ids, and what it takes to name them. */
struct stack_book {
	struct map stacks;
	struct stack_namer namer;
	struct mapping_feed feed;
	struct batch mappings; /* read from the feed */
	size_t mappings_used;
	uint64_t swept_ns;
	/* For stacks that are unwound. */
	struct unwinder unwinder;
	struct map unwound; /* const struct stack *, by the id without its options */
	struct stack_pool pool;
	struct dict native_frames; /* a frame's pending_id is its index here, plus 1 */
	uint64_t pc;		   /* of the stack that is being named */
	size_t unwound_bytes;	   /* since the ring was last consumed */
	struct dict first_ids;	   /* by the text that is printed */
	struct strings warnings;
};

/* The ring, and the events that have been taken from it but not yet performed. */
struct event_queue {
	struct ring_buffer *ring;
	struct bytes batch; /* each event after its size, in whole words */
	bool needs_settling;
};

struct runtime {
	struct script *script;
	struct run_options options;
	VEC(int) map_fds; /* by index; -1 for a map that lies in the state */
	volatile struct script_state *state;
	struct btf *callback_btf;
	struct attachments attachments;
	struct event_queue events;
	size_t unannounced_probes; /* until "Attached" has been said */
	int write_code;		   /* the errno of the first write that failed */
	uint64_t errors;	   /* how often errorf() has run */
	bool is_live;		   /* programs may be running on other CPUs */
	bool has_traced;	   /* all that is left is END */
	uint64_t skipped_commands;
	struct map deferred_done; /* by program and pid */
	uint64_t deferred_polled_ns;
	bool holds_command;
	struct main_thread_watch main_thread;
	struct stack_book stacks;
	struct map user_names;
	struct map cgroup_paths;
	struct dict packet_files; /* FILE *, by path */
	uint64_t boot_ns;	  /* since 1970 */
	struct bytes text;	  /* the message that is being put together */
};

static inline void *state_at(const struct runtime *runtime, size_t offset)
{
	return (char *)runtime->state + offset;
}

static inline volatile struct map_state *state_of(const struct runtime *runtime,
						  const struct script_map *map)
{
	return state_at(runtime, map->state_offset);
}

static inline uint64_t word_at(const void *data)
{
	uint64_t word;

	memcpy(&word, data, sizeof(word));
	return word;
}

/* load.c and connect.c. These leave through fail(). */
void runtime_create_maps(struct runtime *runtime);
/* Returns false, with the reason in script->error, if the kernel refuses it. */
bool runtime_load(struct runtime *runtime, struct program *program, int attach_type);
/* Loads and attaches everything. Returns the number of probes. */
size_t runtime_connect(struct runtime *runtime);
/* These warn of what the probes have missed. */
void runtime_check_main_thread(struct runtime *runtime);
void runtime_tell_missed_returns(const struct runtime *runtime, const struct program *program);
void runtime_tell_forgotten_calls(const struct runtime *runtime);
/* Runs BEGIN, END or an interval. Returns 0 or a negative errno. */
int program_trigger(const struct program *program);
void runtime_unload(struct runtime *runtime);

/* deferred.c. In this order: just before the command is released, right after that, and then often.
 */
bool deferred_exist(const struct script *script);
void deferred_prepare(struct runtime *runtime);
void deferred_start_command(struct runtime *runtime);
void deferred_poll(struct runtime *runtime);
void deferred_tell_unset(const struct runtime *runtime, const struct program *program);

/* ticker.c: a thread that triggers the intervals, however slowly the output is read. */
struct ticker;
struct ticker *ticker_start(struct runtime *runtime, struct error *err);
void ticker_stop(struct ticker *ticker);

/*
 * command.c: runs a command of system() to its end. Once the script is to stop, those that were
 * queued are cut short or skipped, so that END is not kept waiting.
 */
int command_run(struct runtime *runtime, char *const *argv, int output_fd, struct error *err);

/* events.c. The first leaves through fail(). */
enum { POLL_MS = 20 }; /* most events do not wake the reader */
void events_open(struct runtime *runtime);
/* Returns whether the ring may hold more. */
bool events_perform_batch(struct runtime *runtime);
void events_perform_all(struct runtime *runtime);
void events_close(struct runtime *runtime);
/* Returns when every run of a program that had begun has ended. */
void wait_for_programs(void);
void runtime_flush(struct runtime *runtime);

/* trials.c: runs the test or bench probes. Returns how many failed, or -1. */
int trials_run(struct runtime *runtime, struct error *err);
/* iterate.c: runs an iter probe for each of its objects, or until the session ends. */
int iterator_run(struct runtime *runtime, const struct program *program, struct error *err);

/* packets.c: the pcap files of skboutput(). The first leaves through fail(). */
void packets_open(struct runtime *runtime);
void packets_write(struct runtime *runtime, const char *path, const struct packet_event *event,
		   size_t size_bytes);
void packets_close(struct runtime *runtime);

/* action.c */
void action_perform(struct runtime *runtime, const void *event, size_t size_bytes);

/* map_read.c: the elements of one epoch, with their CPUs added up. */
struct element {
	const uint8_t *key;
	const uint8_t *value; /* unless it is an aggregation */
	struct aggregate tally;
	VEC(uint64_t) buckets;
	VEC(struct series_bucket) series; /* by bucket */
	uint64_t latest_ns;		  /* in those */
};

/* Fills a dictionary of struct element. slot, unless NULL, is a copy of the map's only one. */
void map_read(struct runtime *runtime, const struct script_map *map, uint64_t epoch,
	      const struct slot *slot, struct dict *elements);
void elements_free(struct dict *elements);
/* Removes the epochs up to this one. With keeps_keys, the next one gets their keys. */
void map_retire(struct runtime *runtime, const struct script_map *map, uint64_t epoch,
		bool keeps_keys);

/* map_print.c. For print(), which gives a map without a key as zero while it is unset. */
void map_print(struct runtime *runtime, const struct script_map *map,
	       const struct map_event *request, const struct slot *slot);
/* As the script has left it. */
void map_print_at_exit(struct runtime *runtime, const struct script_map *map);
/* map_series.c. The series of a map all end at its latest value. */
void series_append(struct runtime *runtime, const struct script_map *map,
		   const struct element *element, uint64_t latest_ns);
/* map_histogram.c */
void histogram_append(struct runtime *runtime, const struct script_map *map,
		      const struct element *element, uint64_t divisor);

/* value.c */
enum style {
	STYLE_RAW,
	STYLE_TEXT, /* what came from a traced program cannot control a terminal */
	STYLE_LINE, /* nor start a line */
	STYLE_JSON,
};

void integer_append(struct bytes *out, uint64_t value, bool is_signed, enum style style);
/* Appends a value that lies in its slot. */
void value_append(struct runtime *runtime, struct bytes *out, const struct type *type,
		  const uint8_t *data, enum style style);
void string_append(const struct script *script, struct bytes *out, const char *text, size_t length,
		   enum style style);
/* variant is the letter after %r, or 0. */
void buffer_append(const struct script *script, struct bytes *out, const struct type *type,
		   const uint8_t *data, char variant);
/* The kernel's flags for an allocation, by name. */
void allocation_flags_append(struct bytes *out, uint64_t flags);
/* As strftime(), where %f is also the microseconds. */
void time_append(struct bytes *out, const char *format, uint64_t wall_ns);
int value_compare(const struct type *type, const uint8_t *left, const uint8_t *right);

/* stacks.c. Opening comes before any program is loaded, and leaves through fail(). */
void stack_book_open(struct runtime *runtime);
/* Call these before and after the events that were just taken from the ring are performed. */
void stack_book_catch_up(struct runtime *runtime);
void stack_book_settle(struct runtime *runtime, uint64_t taken_ns);
void stack_book_add(struct runtime *runtime, const struct stack_event *event, size_t size_bytes,
		    bool is_user);
void stack_book_append(struct runtime *runtime, struct bytes *out, const struct type *type,
		       uint64_t id);
/* Gives each unwound stack in a map's key the one id that stands for all that print as it does. */
void stack_book_merge(struct runtime *runtime, const struct type *type, uint8_t *key);
void kernel_name_append(struct script *script, struct bytes *out, uint64_t address);
void stack_book_tell_totals(const struct runtime *runtime);
void stack_book_close(struct runtime *runtime);
