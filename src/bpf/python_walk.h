/*
 * Walks a thread's CPython frames, which are gone a moment later. Code objects can be freed as
 * soon, and the process can exit, so their names and lines are copied here too, once for each.
 * The walk is a series of steps, so that the verifier checks one step and not every turn of a loop.
 */
#pragma once

#include "bpf/stack_copy.h"

enum { PYTHON_STEPS_PER_ROUND = 32, PYTHON_ROUNDS = 48, PYTHON_THREAD_SLOTS = 1024 };
/* What each byte of entries adds to the price of a stack. */
enum { PYTHON_BYTE_PRICE_NS = 250 };
/* pthread_self() is the thread pointer on x86-64, and lies just below it on arm64. */
enum { PTHREAD_MAX_BYTES = 4096 };
/* These are the same in every version. */
enum { OBJECT_TYPE = 8, OBJECT_LENGTH = 16, UNICODE_STATE = 32, BYTES_DATA = 32 };
enum { UNICODE_KIND_SHIFT = 2, UNICODE_IS_COMPACT = 1 << 5, UNICODE_IS_ASCII = 1 << 6 };
enum { FIRST_OWNER_WITHOUT_CODE = 3, REFERENCE_TAG_BITS = 3 };

struct inode___python {
	long long i_size;
} __attribute__((preserve_access_index));

struct mm_struct___python {
	unsigned long start_code;
	struct file *exe_file;
} __attribute__((preserve_access_index));

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct python_key);
	__type(value, struct python_process);
	__uint(max_entries, 1);
} python_processes SEC(".maps");

/* Whether python_processes has ever had an entry. Until then no stack pays for looking there. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64);
	__uint(max_entries, 1);
} python_is_known SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} python_codes SEC(".maps");

/* The ids of code that has been sent. Forgetting one only has it sent again. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64);
	__uint(max_entries, 1);
} python_sent SEC(".maps");

/* The PyThreadState that each thread had last. It is only the first guess of a search. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64);
	__uint(max_entries, PYTHON_THREAD_SLOTS);
} python_threads SEC(".maps");

static __always_inline __u64 *last_thread_state(const struct python_walk *walk)
{
	__u32 slot = walk->tid % PYTHON_THREAD_SLOTS;

	return bpf_map_lookup_elem(&python_threads, &slot);
}

static __always_inline bool read_fields(struct python_walk *walk, struct user_memory memory,
					__u64 address, __u64 size_bytes)
{
	return !read_user(memory, walk->fields, size_bytes & (PYTHON_STRUCT_BYTES - 1), address);
}

#define FIELD_AT(type, walk, offset)                                                               \
	(*(type *)((walk)->fields + ((offset) & (PYTHON_STRUCT_BYTES - sizeof(type)))))

static __always_inline void note_flags(struct python_walk *walk, struct user_memory memory,
				       __u64 thread)
{
	const struct python_layout *layout = &walk->process.layout;
	__u64 interpreter = word_at(memory, thread + layout->thread_interpreter);
	__u64 base = layout->minor < 12 ? walk->process.runtime : interpreter;
	__u32 is_collecting =
		word_at(memory, interpreter + layout->interpreter_gc + layout->gc_collecting);

	walk->flags = 0;
	if (word_at(memory, base + layout->gil_holder) == thread &&
	    (__u32)word_at(memory, base + layout->gil_locked) == 1)
		walk->flags = PYTHON_HOLDS_GIL | (is_collecting == 1 ? PYTHON_COLLECTS_GARBAGE : 0);
}

/* Begins on the frames of a PyThreadState, if it is this thread's and has any. */
static __always_inline void try_thread(struct python_walk *walk, struct user_memory memory,
				       __u64 thread)
{
	const struct python_layout *layout = &walk->process.layout;
	__u64 *last = last_thread_state(walk);

	if (walk->thread_pointer - word_at(memory, thread + layout->thread_id) >= PTHREAD_MAX_BYTES)
		return;
	walk->cframe = layout->thread_cframe ? word_at(memory, thread + layout->thread_cframe) : 0;
	walk->frame = word_at(memory, (layout->minor - 11 <= 1 ? walk->cframe : thread) +
					      layout->thread_frame);
	note_flags(walk, memory, thread);
	if (last)
		*last = thread;
}

/* Tries the last guess, and then each thread of each interpreter. False when none is left. */
static __always_inline bool step_to_thread(struct python_walk *walk, struct user_memory memory)
{
	const struct python_layout *layout = &walk->process.layout;
	__u64 thread = walk->next_thread;
	__u64 interpreter = walk->next_interpreter;

	if (thread) {
		try_thread(walk, memory, thread);
		walk->next_thread = interpreter == walk->process.runtime
					    ? 0
					    : word_at(memory, thread + layout->thread_next);
	} else if (interpreter == walk->process.runtime) {
		walk->next_interpreter =
			word_at(memory, interpreter + layout->runtime_interpreters);
	} else if (interpreter) {
		walk->next_thread = word_at(memory, interpreter + layout->interpreter_threads);
		walk->next_interpreter = word_at(memory, interpreter + layout->interpreter_next);
	}
	return thread || interpreter;
}

/* Keeps the end of a string that is too long, which tells most of a path or a qualified name. */
static __always_inline bool copy_text(const struct python_layout *layout, struct user_memory memory,
				      __u64 string, struct python_text *form, __u8 *text,
				      __u64 room_bytes)
{
	__u64 head[3] = {0}; /* the length, the hash and the state */

	read_user(memory, head, sizeof(head), string + OBJECT_LENGTH);
	__u64 state = head[(UNICODE_STATE - OBJECT_LENGTH) / sizeof(*head)];
	__u64 kind = state >> UNICODE_KIND_SHIFT & 7;
	__u64 end = string + head[0] * kind +
		    (state & UNICODE_IS_ASCII ? layout->ascii_text : layout->unicode_text);
	__u64 size_bytes = capped(head[0] * kind, room_bytes);

	form->size_bytes = size_bytes;
	form->character_bytes = kind;
	form->is_cut = head[0] * kind != size_bytes;
	return !read_user(memory, text, size_bytes, end - size_bytes) && state & UNICODE_IS_COMPACT;
}

#define HASHED_CODE_WORDS                                                                          \
	((__builtin_offsetof(struct python_code, lines) + PYTHON_HASHED_LINES_BYTES) / 8)

/* By content, because another code object soon has the address of one that was freed. */
static __always_inline __u64 hash_code(const struct python_code *code)
{
	__u64 hash = 0;

#pragma unroll
	for (__u64 i = 1; i < HASHED_CODE_WORDS; i++) {
		hash = (hash ^ ((const __u64 *)code)[i]) * GOLDEN_RATIO;
		hash ^= hash >> 32;
	}
	return hash | 2;
}

static __always_inline void send_code(struct python_code *code, struct user_memory memory,
				      __u64 lines)
{
	__u32 slot = (code->id >> 8) % PYTHON_SENT_SLOTS;
	__u64 *sent = bpf_map_lookup_elem(&python_sent, &slot);

	if (!sent || *sent == code->id)
		return;
	__u64 size_bytes = capped(code->lines_bytes, PYTHON_LINES_BYTES);

	if (read_user(memory, code->lines, size_bytes, lines + BYTES_DATA))
		size_bytes = 0;
	if (!bpf_ringbuf_output(&python_codes, code,
				__builtin_offsetof(struct python_code, lines) + size_bytes,
				BPF_RB_NO_WAKEUP))
		*sent = code->id;
}

static __always_inline void clear_words(void *start, __u64 size_bytes)
{
	for (__u64 i = 0; i < size_bytes / sizeof(__u64); i++)
		((volatile __u64 *)start)[i] = 0;
}

/* A caller is often in the same file. */
static __always_inline bool copy_file_name(struct python_walk *walk, struct user_memory memory,
					   __u64 string)
{
	struct python_code *code = &walk->code;

	if (string && string == walk->file)
		return true;
	clear_words(code->file, sizeof(code->file));
	bool is_copied = copy_text(&walk->process.layout, memory, string, &code->file_form,
				   code->file, sizeof(code->file));

	walk->file = is_copied ? string : 0;
	return is_copied;
}

/* For the code object that is in walk->fields. */
static __always_inline __u64 identify_code(struct python_walk *walk, struct user_memory memory)
{
	const struct python_layout *layout = &walk->process.layout;
	struct python_code *code = &walk->code;
	__u64 lines = FIELD_AT(__u64, walk, layout->code_lines);

	clear_words(code->name, sizeof(code->name));
	clear_words(code->lines, PYTHON_HASHED_LINES_BYTES);
	code->minor = layout->minor;
	code->first_line = FIELD_AT(__u32, walk, layout->code_first_line);
	if (!copy_text(layout, memory, FIELD_AT(__u64, walk, layout->code_name), &code->name_form,
		       code->name, sizeof(code->name)) ||
	    !copy_file_name(walk, memory, FIELD_AT(__u64, walk, layout->code_file)))
		return PYTHON_UNREAD_CODE;
	code->lines_bytes = word_at(memory, lines + OBJECT_LENGTH);
	read_user(memory, code->lines, capped(code->lines_bytes, PYTHON_HASHED_LINES_BYTES),
		  lines + BYTES_DATA);
	code->id = hash_code(code);
	send_code(code, memory, lines);
	return code->id;
}

/* Returns 0 if it is no code object: a frame that is being pushed or popped can hold anything. */
static __always_inline __u64 code_id_at(struct python_walk *walk, struct user_memory memory,
					__u64 address)
{
	const struct python_layout *layout = &walk->process.layout;
	struct python_met *met =
		&walk->met[capped(address * GOLDEN_RATIO >> 60, PYTHON_MET_SLOTS - 1)];

	if (address && met->address == address)
		return met->code_id;
	if (!read_fields(walk, memory, address, layout->code_bytes) ||
	    FIELD_AT(__u64, walk, OBJECT_TYPE) != walk->process.runtime + layout->code_type)
		return 0;
	*met = (struct python_met){.address = address, .code_id = identify_code(walk, memory)};
	return met->code_id;
}

static __always_inline void add_entry(struct python_walk *walk, __u64 code_id, __u64 position)
{
	__u64 index = capped(walk->count, PYTHON_MAX_ENTRIES - 1);

	walk->frames.entries[index] =
		(struct python_entry){.code_id = code_id, .position = position};
	walk->count = index + 1;
}

static __always_inline __u64 position_in(const struct python_walk *walk, __u64 code)
{
	const struct python_layout *layout = &walk->process.layout;

	if (layout->minor < 11)
		return (__s64)FIELD_AT(__s32, walk, layout->frame_instruction) *
		       (layout->minor - 8);
	return FIELD_AT(__u64, walk, layout->frame_instruction) - code - layout->code_instructions;
}

/*
 * Until 3.10 each frame has an eval loop of its own. 3.11 marks the first frame of each. From 3.12
 * the loop puts a frame without code on its own stack.
 */
static __always_inline bool step_to_caller(struct python_walk *walk, struct user_memory memory)
{
	const struct python_layout *layout = &walk->process.layout;
	__u64 frame = walk->frame;

	if (walk->count + 2 > PYTHON_MAX_ENTRIES ||
	    !read_fields(walk, memory, frame, layout->frame_bytes))
		return false;
	__u64 code = FIELD_AT(__u64, walk, layout->frame_code) & ~(__u64)REFERENCE_TAG_BITS;
	__u8 owner = FIELD_AT(__u8, walk, layout->frame_owner);
	__u64 position = position_in(walk, code);

	walk->frame = FIELD_AT(__u64, walk, layout->frame_previous);
	if (layout->minor >= 12 && owner >= FIRST_OWNER_WITHOUT_CODE) {
		add_entry(walk, PYTHON_EVAL_LOOP, frame);
	} else {
		__u64 code_id = code_id_at(walk, memory, code);

		if (!code_id)
			return false;
		add_entry(walk, code_id, position);
		if (layout->minor < 11 || (layout->minor == 11 && owner)) {
			add_entry(walk, PYTHON_EVAL_LOOP, walk->cframe);
			walk->cframe = word_at(memory, walk->cframe + layout->cframe_previous);
		}
	}
	walk->frames.is_whole = !walk->frame;
	return walk->frame;
}

/* False when the walk is over. */
static __always_inline bool python_step(struct python_walk *walk, struct user_memory memory)
{
	return walk->frame ? step_to_caller(walk, memory) : step_to_thread(walk, memory);
}

/* Returns NULL if the process has no interpreter. base is what to add to the runtime's address. */
static __always_inline const struct python_process *python_of(struct task_struct *task, __u64 *base)
{
	const __u64 *is_known = bpf_map_lookup_elem(&python_is_known, &(__u32){0});

	if (!is_known || !*is_known)
		return NULL;
	const struct mm_struct___python *mm = (const void *)READ(task, mm);
	struct python_key key = {.start_stack_or_inode = READ(task, mm, start_stack)};
	const struct python_process *process = bpf_map_lookup_elem(&python_processes, &key);

	if (process)
		return process;
	const struct inode *inode = PROBE(PROBE(mm, exe_file), f_inode);

	key.start_stack_or_inode = PROBE(inode, i_ino);
	key.file_bytes = PROBE((const struct inode___python *)inode, i_size);
	*base = PROBE(mm, start_code);
	return bpf_map_lookup_elem(&python_processes, &key);
}

static __always_inline bool runs_python(struct task_struct *task)
{
	return python_of(task, &(__u64){0});
}

static __always_inline bool find_python(struct python_process *found, struct task_struct *task)
{
	__u64 base = 0;
	const struct python_process *process = python_of(task, &base);

	if (!process)
		return false;
	bpf_probe_read_kernel(found, sizeof(*found), process);
	found->runtime += base;
	return true;
}

/* False if the process has no interpreter. */
static __always_inline bool begin_python(struct stack_buffer *buffer, struct task_struct *task)
{
	struct python_walk *walk = &buffer->python;

	if (!buffer->stack.user_sp || !find_python(&walk->process, task))
		return false;
	walk->tid = buffer->stack.tid;
	const __u64 *last = last_thread_state(walk);

	walk->thread_pointer = thread_pointer(task);
	walk->next_interpreter = walk->process.runtime;
	walk->next_thread = last ? *last : 0;
	walk->frame = 0;
	walk->count = 0;
	walk->file = 0;
	clear_words(walk->met, sizeof(walk->met));
	walk->flags = 0;
	walk->frames.runtime = walk->process.runtime;
	walk->frames.minor = walk->process.layout.minor;
	walk->frames.is_whole = false;
	return true;
}

/* The frames follow the copy of the native stack, and take the place of its end if need be. */
static __always_inline void end_python(struct stack_buffer *buffer)
{
	const struct python_walk *walk = &buffer->python;
	struct raw_stack *stack = &buffer->stack;
	__u64 size_bytes = __builtin_offsetof(struct python_frames, entries) +
			   capped(walk->count, PYTHON_MAX_ENTRIES) * sizeof(struct python_entry);
	__u64 at = capped(at_most(stack->copy_bytes & ~7ULL, STACK_COPY_BYTES - size_bytes),
			  STACK_COPY_BYTES);

	/* A thread of an extension can hold the interpreter lock with no Python frame. */
	stack->python_flags = walk->flags;
	if (!walk->count)
		return;
	bpf_probe_read_kernel(stack->copy + at, size_bytes, &walk->frames);
	stack->copy_bytes = at + size_bytes;
	stack->python_bytes = size_bytes;
}

static __always_inline struct stack_buffer *this_buffer(bool is_sample)
{
	struct stack_scratch *scratch = this_scratch();

	if (!scratch)
		return NULL;
	return is_sample ? &scratch->sample : &scratch->pending;
}

GLOBAL_FUNCTION python_step_here(int is_sample)
{
	struct stack_buffer *buffer = this_buffer(is_sample);

	/* Otherwise the verifier follows the whole step once for each buffer. */
	asm volatile("" : "+r"(buffer));
	return buffer && python_step(&buffer->python, (struct user_memory){.is_current = true});
}

GLOBAL_FUNCTION python_round_here(int is_sample)
{
	for (int step = 0; step < PYTHON_STEPS_PER_ROUND; step++)
		if (!python_step_here(is_sample))
			return false;
	return true;
}

GLOBAL_FUNCTION python_walk_here(int is_sample)
{
	struct stack_buffer *buffer = this_buffer(is_sample);

	if (!buffer || !begin_python(buffer, current_task()))
		return 0;
	for (int round = 0; round < PYTHON_ROUNDS && python_round_here(is_sample); round++)
		continue;
	end_python(buffer);
	return 0;
}

#ifndef LEGACY
static long step_pending(__u32 step, void *unused)
{
	struct stack_buffer *buffer = this_buffer(false);

	return !buffer || !python_step(&buffer->python, (struct user_memory){.is_current = true});
}

static __always_inline void walk_pending_by_callback(void)
{
	struct stack_buffer *buffer = this_buffer(false);

	if (!buffer || !begin_python(buffer, current_task()))
		return;
	bpf_loop(PYTHON_ROUNDS * PYTHON_STEPS_PER_ROUND, step_pending, NULL, 0);
	end_python(buffer);
}

struct python_sleeper {
	struct task_struct *task;
};

static long step_sleeper(__u32 step, struct python_sleeper *sleeper)
{
	struct stack_scratch *scratch = scratch_at(0);

	return !scratch ||
	       !python_step(&scratch->pending.python, (struct user_memory){.task = sleeper->task});
}

/* A global function cannot take the task, but kernels that can read it also have bpf_loop(). */
static __always_inline void add_sleepers_python_frames(struct stack_buffer *buffer,
						       struct task_struct *task)
{
	if (!begin_python(buffer, task))
		return;
	bpf_loop(PYTHON_ROUNDS * PYTHON_STEPS_PER_ROUND, step_sleeper,
		 &(struct python_sleeper){.task = task}, 0);
	end_python(buffer);
}
#endif

/* Adds the running thread's Python frames to one of this CPU's two stacks. */
static __always_inline void add_python_frames(bool is_sample)
{
#ifndef LEGACY
	/* A pending stack can be closed with preemption disabled, where 6.12 allows no global call.
	 */
	if (!is_sample && config.can_disable_preemption) {
		walk_pending_by_callback();
		return;
	}
#endif
	python_walk_here(is_sample);
}
