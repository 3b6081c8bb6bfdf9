/* What user space tells the kernel side about CPython processes, and what the walk hands back. */
#pragma once

#include "bpf/shared.h"

enum {
	PYTHON_MAX_PROCESSES = 2048,
	PYTHON_MAX_ENTRIES = 384,
	PYTHON_STRUCT_BYTES = 256, /* the most that is read of a frame or a code object */
	PYTHON_NAME_BYTES = 128,
	PYTHON_FILE_BYTES = 256,
	PYTHON_LINES_BYTES = 8192,
	PYTHON_HASHED_LINES_BYTES = 64,
	PYTHON_SENT_SLOTS = 16384,
	PYTHON_MET_SLOTS = 16,
};

/* Where one version keeps things: offsets of fields, in the structs that their names begin with. */
struct python_layout {
	__s64 code_type; /* from _PyRuntime to PyCode_Type */
	__u32 minor;	 /* of the version */
	__u32 runtime_interpreters;
	__u32 interpreter_next;
	__u32 interpreter_threads;
	__u32 gil_holder; /* in _PyRuntime, or from 3.12 in the interpreter */
	__u32 gil_locked;
	__u32 interpreter_gc;
	__u32 gc_collecting;
	__u32 thread_next;
	__u32 thread_interpreter;
	__u32 thread_id;
	__u32 thread_frame;  /* in 3.11 and 3.12 the field is in the cframe instead */
	__u32 thread_cframe; /* from 3.10 to 3.12: a struct on the C stack of the eval loop */
	__u32 cframe_previous;
	__u32 frame_bytes; /* as far as the last of its fields here */
	__u32 frame_previous;
	__u32 frame_code;
	__u32 frame_instruction;
	__u32 frame_owner; /* in 3.11, is_entry */
	__u32 code_bytes;
	__u32 code_name;
	__u32 code_file;
	__u32 code_first_line;
	__u32 code_lines;
	__u32 code_instructions;
	__u32 ascii_text;
	__u32 unicode_text;
	__u32 padding;
};

/*
 * An address space is known by where its first stack began, which a fork keeps and an exec changes.
 * A program with the interpreter built in is also known by its file, from its first instruction on.
 */
struct python_key {
	__u64 start_stack_or_inode;
	__u64 file_bytes; /* 0 for an address space */
};

struct python_process {
	__u64 runtime; /* the address of _PyRuntime; for a file, its distance from the code's start
			*/
	struct python_layout layout;
};

/* What the thread was doing. The numbers are part of the file format. */
enum python_flag { PYTHON_HOLDS_GIL = 1, PYTHON_COLLECTS_GARBAGE = 2 };

enum { PYTHON_EVAL_LOOP = 0, PYTHON_UNREAD_CODE = 1 };

/* A frame, or PYTHON_EVAL_LOOP: the frames since the last such entry run in one native frame. */
struct python_entry {
	__u64 code_id;
	__u64 position; /* bytes into the code; or an address in that native frame, 0 if not known
			 */
};

/* It ends with its last entry. */
struct python_frames {
	__u64 runtime;
	__u32 minor;
	__u32 is_whole;
	struct python_entry entries[PYTHON_MAX_ENTRIES]; /* innermost first */
};

struct python_text {
	__u16 size_bytes;
	__u8 character_bytes; /* 1 for Latin-1, 2 or 4 */
	__u8 is_cut;	      /* its start is missing */
};

/* A code object, which is sent when its id is first seen. It ends with its table of lines. */
struct python_code {
	__u64 id; /* a hash of what follows, as far as PYTHON_HASHED_LINES_BYTES into the table */
	__u32 minor;
	__u32 first_line;
	__u64 lines_bytes; /* of the whole table, which can be more than was sent */
	struct python_text name_form;
	struct python_text file_form;
	__u8 name[PYTHON_NAME_BYTES];
	__u8 file[PYTHON_FILE_BYTES];
	__u8 lines[PYTHON_LINES_BYTES];
};

/* The kernel side's own state during one walk. */
struct python_walk {
	struct python_process process;
	__u64 thread_pointer;
	__u64 next_interpreter;
	__u64 next_thread;
	__u64 frame; /* 0 until the thread has been found */
	__u64 cframe;
	__u64 count;
	__u32 tid;
	__u32 flags; /* enum python_flag */
	/* No object that the thread's frames hold is freed during a walk, so addresses tell. */
	__u64 file; /* the string that code.file is a copy of, or 0 */
	struct python_met {
		__u64 address;
		__u64 code_id;
	} met[PYTHON_MET_SLOTS];
	__u8 fields[PYTHON_STRUCT_BYTES + 8];
	struct python_code code;
	struct python_frames frames;
};
