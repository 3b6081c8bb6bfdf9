/* What Python's stacks tell: which lock a thread waits for, and what it imports. */
#include "runtimes/stack_rules.h"

#include "base/affix.h"
#include "base/units.h"

/* A wait's own frames are at most this many, even with the inlined ones. */
enum { WAIT_FRAMES = 24 };

const struct pause_kind python_collection = {
	.name = "Python's cycle collector",
	.advice =
		"Keep fewer containers alive, or collect less often: call gc.freeze() after start-up, and raise gc.set_threshold().",
};

static bool is_in_libc(const struct frame *frame)
{
	return starts_with(frame->object, "libc.") || starts_with(frame->object, "libc-") ||
	       starts_with(frame->object, "libpthread") || starts_with(frame->object, "ld-musl");
}

/* Its name gives it away where it is built into another program. */
static bool is_in_interpreter(const struct frame *frame)
{
	return starts_with(frame->object, "python") || starts_with(frame->object, "libpython") ||
	       starts_with(frame->function + (*frame->function == '_'), "Py");
}

static bool takes_gil(const struct frame *frame)
{
	return strstr(frame->function, "take_gil") ||
	       strstr(frame->function, "PyEval_RestoreThread") ||
	       strstr(frame->function, "PyEval_AcquireThread");
}

/* Conditions, events, queues and joins all park a thread on a lock that nobody holds. */
static bool only_parks(const struct frame *code)
{
	const char *method = strrchr(code->function, '.');

	method = method ? method + 1 : code->function;
	return strcmp(basename(code->file), "threading.py") == 0 &&
	       strcmp(method, "__enter__") != 0 && strcmp(method, "_acquire_restore") != 0;
}

/* The frames from the interpreter's call of sem_wait outwards. Other modules have other uses for
 * it. */
static bool takes_threading_lock(const struct frame *frames, const struct frame *end)
{
	for (const struct frame *frame = frames; frame < end; frame++) {
		if (frame_is_python(frame))
			return !only_parks(frame);
		if (strcmp(frame->object, frames->object) != 0 ||
		    starts_with(frame->function, "_queue_"))
			break;
	}
	return false;
}

enum lock_type python_lock_type(const struct stack *stack)
{
	const struct frame *end = stack->frames + min_u64(stack->depth, WAIT_FRAMES);
	const struct frame *caller = stack->frames;

	while (caller < end && is_in_libc(caller))
		caller++;
	for (const struct frame *frame = caller; frame < end && !frame_is_python(frame); frame++)
		if (takes_gil(frame))
			return LOCK_TYPE_INTERPRETER;
	if (caller == stack->frames || caller == end ||
	    !(is_in_interpreter(caller) || frame_is_python(caller)))
		return LOCK_TYPE_NONE;
	/* The interpreter waits with a timeout on one condition variable only: that of its lock. */
	if (strstr(caller[-1].function, "pthread_cond_timedwait"))
		return LOCK_TYPE_INTERPRETER;
	return strstr(caller[-1].function, "sem_") && takes_threading_lock(caller, end)
		       ? LOCK_TYPE_PYTHON
		       : LOCK_TYPE_NONE;
}

/* "flask" for .../flask/__init__.py and for .../site-packages/flask/app.py. The caller frees it. */
static char *module_of(const char *file)
{
	const char *packages = strstr(file, "-packages/");
	const char *name = packages ? strchr(packages, '/') + 1 : basename(file);

	if (starts_with(file, "<frozen "))
		name = strchr(file, ' ') + 1;
	else if (name > file && strcmp(name, "__init__.py") == 0)
		for (name--; name > file && name[-1] != '/';)
			name--;
	return mem_copy(name, strcspn(name, "/.>"));
}

char *python_imported_module(const struct stack *stack)
{
	bool is_importing = false;

	for (size_t depth = stack->depth; depth--;) {
		const struct frame *frame = &stack->frames[depth];

		if (starts_with(frame->file, "<frozen importlib"))
			is_importing = true;
		else if (is_importing && strcmp(frame->function, "<module>") == 0)
			return module_of(frame->file);
	}
	return is_importing ? mem_string("(finding and loading)") : NULL;
}
