/* Tells the application's own frames from those of libraries and runtimes. */
#include <string.h>

#include "base/affix.h"
#include "base/stack.h"

/* The higher, the more a frame tells someone who works on the application. */
enum rank {
	RANK_RUNTIME, /* never named as the cause of anything */
	RANK_SHARED_LIBRARY,
	RANK_STANDARD_LIBRARY,
	RANK_PACKAGE,
	RANK_APPLICATION,
};

enum frame_part { FUNCTION_BEGINS, OBJECT_BEGINS, OBJECT_HAS, FILE_BEGINS, FILE_HAS };

/* The first rule that one of its texts meets gives the rank. */
struct rule {
	enum rank rank;
	enum frame_part part;
	const char *const *texts;
};

#define RULE(rank_, part_, ...)                                                                    \
	{                                                                                          \
		.rank = (rank_), .part = (part_), .texts = (const char *const[])                   \
		{                                                                                  \
			__VA_ARGS__, NULL                                                          \
		}                                                                                  \
	}

static const struct rule python_rules[] = {
	RULE(RANK_PACKAGE, FILE_HAS, "/site-packages/", "/dist-packages/"),
	RULE(RANK_STANDARD_LIBRARY, FILE_HAS, "/lib/python3", "/lib64/python3"),
	RULE(RANK_STANDARD_LIBRARY, FILE_BEGINS, "<frozen "),
	{0},
};

static const struct rule node_rules[] = {
	RULE(RANK_PACKAGE, FILE_HAS, "/node_modules/"),
	RULE(RANK_STANDARD_LIBRARY, FILE_BEGINS, "node:", "/usr/share/nodejs/"),
	{0},
};

static const struct rule java_rules[] = {
	RULE(RANK_RUNTIME, FUNCTION_BEGINS, "jdk.internal.misc.Unsafe.",
	     "java.util.concurrent.locks.", "java.lang.Thread.", "java.lang.Object.wait"),
	RULE(RANK_STANDARD_LIBRARY, FUNCTION_BEGINS, "java.", "javax.", "jdk.", "sun.", "com.sun.",
	     "kotlin.", "scala."),
	RULE(RANK_PACKAGE, FUNCTION_BEGINS, "jakarta.", "kotlinx.", "org.apache.", "org.eclipse.",
	     "org.hibernate.", "org.postgresql.", "org.slf4j.", "org.springframework.",
	     "ch.qos.logback.", "com.fasterxml.", "com.google.", "com.mysql.", "com.zaxxer.",
	     "io.grpc.", "io.netty.", "io.vertx.", "okhttp3.", "okio.", "reactor."),
	{0},
};

static const struct rule native_rules[] = {
	RULE(RANK_RUNTIME, OBJECT_BEGINS, "libc.so", "libc-", "libpthread", "ld-", "libstdc++",
	     "libstd-", "[vdso", "linux-vdso", "vdso", "python3", "libpython", "libjvm.", "libjli.",
	     "libjava.", "libnio.", "libnet.", "libnode.", "libuv.", "libv8"),
	RULE(RANK_RUNTIME, FUNCTION_BEGINS, "[", "__", "_start", "pthread_", "Py", "_Py",
	     "std::", "<std::", "core::", "<core::", "alloc::", "<alloc::", "parking_lot",
	     "<parking_lot", "lock_api", "runtime.", "runtime/", "syscall.", "internal/"),
	/* Go's standard library, by package, since a stripped program has no file names. */
	RULE(RANK_STANDARD_LIBRARY, FUNCTION_BEGINS, "archive/", "bufio.", "bytes.", "compress/",
	     "container/", "context.", "crypto.", "crypto/", "database/sql", "encoding/", "errors.",
	     "fmt.", "hash/", "html.", "html/", "io.", "io/", "log.", "log/", "maps.", "math.",
	     "math/", "mime.", "mime/", "net.", "net/", "os.", "os/", "path.", "path/", "reflect.",
	     "regexp.", "regexp/", "slices.", "sort.", "strconv.", "strings.", "sync.", "sync/",
	     "text/", "time.", "unicode.", "unicode/", "vendor/"),
	RULE(RANK_STANDARD_LIBRARY, FILE_BEGINS, "/rustc/", "/usr/src/rustc", "/usr/include/"),
	RULE(RANK_PACKAGE, FILE_HAS, "/pkg/mod/", "@v", "cargo/registry/", "cargo/git/", "/vendor/",
	     "/usr/share/gocode/"),
	/* The commonest modules and crates, for programs without file names. */
	RULE(RANK_PACKAGE, FUNCTION_BEGINS, "golang.org/", "google.golang.org/", "tokio::",
	     "<tokio::", "mio::", "<mio::", "hyper::", "<hyper::", "futures_", "<futures_"),
	/* Rust's libraries are linked in, so the rest of a shared object is an extension's own. */
	RULE(RANK_APPLICATION, FILE_HAS, ".rs"),
	RULE(RANK_SHARED_LIBRARY, OBJECT_HAS, ".so"),
	{0},
};

/* By the object that src/runtimes gives a language's frames. */
static const struct {
	const char *object;
	const struct rule *rules;
} languages[] = {
	{.object = "python", .rules = python_rules},
	{.object = "node", .rules = node_rules},
	{.object = "java", .rules = java_rules},
};

static bool meets(const struct frame *frame, const struct rule *rule)
{
	bool is_object = rule->part == OBJECT_BEGINS || rule->part == OBJECT_HAS;
	bool is_anywhere = rule->part == OBJECT_HAS || rule->part == FILE_HAS;
	const char *text = rule->part == FUNCTION_BEGINS ? frame->function
			   : is_object			 ? frame->object
							 : frame->file;

	for (const char *const *part = rule->texts; *text && *part; part++)
		if (is_anywhere ? strstr(text, *part) != NULL
				: *text == **part && starts_with(text, *part))
			return true;
	return false;
}

static enum rank rank_by(const struct rule *rules, const struct frame *frame)
{
	for (; rules->texts; rules++)
		if (meets(frame, rules))
			return rules->rank;
	return RANK_APPLICATION;
}

/* The runtime's own program has the same name as the object of the language's frames. */
static bool is_native(const struct frame *frame)
{
	const char *extension = strrchr(frame->file, '.');

	return !*frame->file ||
	       (extension && (!strcmp(extension, ".c") || !strcmp(extension, ".cc") ||
			      !strcmp(extension, ".h")));
}

bool frame_is_python(const struct frame *frame)
{
	return strcmp(frame->object, "python") == 0 && !is_native(frame);
}

/* The script that a package installs in a bin folder only calls that package. */
static bool is_launcher(const struct frame *frame)
{
	const char *folder = strstr(frame->file, "/bin/");

	return folder && !strchr(folder, '.') && strcmp(frame->function, "<module>") == 0;
}

static enum rank rank_of(const struct frame *frame)
{
	for (size_t i = 0; i < ARRAY_COUNT(languages); i++) {
		if (strcmp(frame->object, languages[i].object) != 0)
			continue;
		if (is_native(frame))
			return RANK_RUNTIME;
		return is_launcher(frame) ? RANK_STANDARD_LIBRARY
					  : rank_by(languages[i].rules, frame);
	}
	return rank_by(native_rules, frame);
}

/* The innermost of the frames that have the highest rank. */
static enum rank find_own(const struct stack *stack, size_t *depth)
{
	enum rank best = RANK_RUNTIME;

	*depth = 0;
	for (size_t at = 0; at < stack->depth && best < RANK_APPLICATION; at++) {
		enum rank rank = rank_of(&stack->frames[at]);

		if (rank > best) {
			best = rank;
			*depth = at;
		}
	}
	return best;
}

size_t stack_own_depth(const struct stack *stack)
{
	size_t depth;

	find_own(stack, &depth);
	return depth;
}

/* All of a Java class's lambdas are called through generated classes of one name. */
static bool is_adapter(const struct frame *frame)
{
	return strstr(frame->function, "$$Lambda");
}

const char *stack_entry(const struct stack *stack)
{
	for (size_t at = stack ? stack->depth : 0; at-- > 0;)
		if (rank_of(&stack->frames[at]) == RANK_APPLICATION &&
		    !is_adapter(&stack->frames[at]))
			return stack->frames[at].function;
	return NULL;
}

const char *stack_caller(const struct stack *stack)
{
	size_t depth;

	return stack && find_own(stack, &depth) > RANK_RUNTIME ? stack->frames[depth].function
							       : NULL;
}
