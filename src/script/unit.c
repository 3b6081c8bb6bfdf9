#include "script/unit.h"

#include <malloc.h>

#include "base/text.h"

enum { SHOWN_BEFORE = 60, SHOWN_AFTER = 40, BOOKKEEPING_BYTES = 32 };

bool script_is_too_large(const struct script *script)
{
	return script->is_compiling && script->allocated_bytes >> 20 >= MAX_COMPILER_MIB;
}

void *script_keep(struct script *script, void *memory)
{
	vec_push(&script->allocations, memory);
	script->allocated_bytes += malloc_usable_size(memory) + BOOKKEEPING_BYTES;
	if (script_is_too_large(script))
		fail(script, (struct position){0},
		     "the script is too large: compiling it takes over %d MiB", MAX_COMPILER_MIB);
	return memory;
}

void *script_alloc(struct script *script, size_t size_bytes)
{
	return script_keep(script, mem_alloc(size_bytes));
}

char *script_printf(struct script *script, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args);
	va_end(args);
	return script_keep(script, text);
}

void *script_grow(struct script *script, void *items, size_t *capacity, size_t item_bytes)
{
	size_t count = *capacity;

	*capacity = count ? 2 * count : 4;
	void *grown = script_alloc(script, *capacity * item_bytes);

	return count ? memcpy(grown, items, count * item_bytes) : grown;
}

bool script_try(struct script *script, void (*step)(struct script *, void *), void *argument)
{
	jmp_buf *outer = script->escape;
	jmp_buf escape;

	script->escape = &escape;
	if (setjmp(escape)) {
		script->escape = outer;
		return false;
	}
	step(script, argument);
	script->escape = outer;
	return true;
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* The line around a place, and under it a mark. */
static void quote_line(struct bytes *out, const char *line, const char *place, size_t length)
{
	const char *start = place - line > SHOWN_BEFORE ? place - SHOWN_BEFORE : line;
	const char *end = place + strcspn(place, "\n");
	struct bytes mark = {0};

	if (end > place + SHOWN_AFTER)
		end = place + SHOWN_AFTER;
	while (start < place && continues_character(*start))
		start++;
	while (end > place && continues_character(*end))
		end--;
	for (const char *next = start; next < end; next++) {
		bytes_printf(out, "%c", *next == '\t' ? ' ' : *next);
		if (!continues_character(*next) && next != place && next < place + length)
			bytes_printf(&mark, "%c", next < place ? ' ' : '~');
		if (next == place)
			bytes_printf(&mark, "^");
	}
	bytes_printf(&mark, "%s", end == place ? "^" : "");
	bytes_printf(out, "\n%s\n", (const char *)mark.items);
	vec_free(&mark);
}

struct location position_locate(struct position at)
{
	struct location location = {.line = at.file->text, .row = 1, .column = 1};

	for (const char *next = location.line; next < at.file->text + at.offset; next++) {
		location.column += !continues_character(*next);
		if (*next == '\n')
			location = (struct location){
				.line = next + 1, .row = location.row + 1, .column = 1};
	}
	return location;
}

void fail_with(struct script *script, struct position at, const struct error *err)
{
	struct error cause = *err;

	script->error = cause;
	if (at.file) {
		struct location location = position_locate(at);
		struct bytes quote = {0};

		quote_line(&quote, location.line, at.file->text + at.offset, at.length);
		error_set(&script->error, "%s:%u:%u: %s", at.file->name, location.row,
			  location.column, cause.message);
		error_hint(&script->error, "%s%s", (const char *)quote.items, cause.hint);
		vec_free(&quote);
	}
	longjmp(*script->escape, 1);
}

void fail(struct script *script, struct position at, const char *format, ...)
{
	struct error err = {0};
	va_list args;

	va_start(args, format);
	vsnprintf(err.message, sizeof(err.message), format, args);
	va_end(args);
	fail_with(script, at, &err);
}

void script_warn(struct script *script, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args);
	va_end(args);
	if (script->options.warn && !dict_find(&script->warnings, text, strlen(text)))
		script->options.warn(dict_intern(&script->warnings, text));
	free(text);
}

const char *text_at(struct script *script, struct position at, const char *text)
{
	struct location location = position_locate(at);

	return script_printf(script, "%s:%u:%u: %s", at.file->name, location.row, location.column,
			     text);
}

void script_warn_at(struct script *script, struct position at, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args);
	va_end(args);
	script_warn(script, "%s", text_at(script, at, script_keep(script, text)));
}

void near_miss_offer(struct near_miss *miss, const char *name)
{
	size_t length = strlen(miss->wanted);
	size_t limit = miss->best ? miss->distance - 1 : (length < 3 ? 1 : length < 12 ? 2 : 3);
	size_t other = strlen(name);

	if (other > length + limit || other + limit < length || length > 256)
		return;
	size_t distance = text_distance(miss->wanted, name);

	if (distance && distance <= limit) {
		miss->best = name;
		miss->distance = distance;
	}
}

void fail_near(struct script *script, struct position at, const char *problem,
	       const struct near_miss *miss)
{
	struct error err;

	error_set(&err, "%s '%s'", problem, miss->wanted);
	if (miss->best)
		error_hint(&err, "did you mean '%s'?", miss->best);
	fail_with(script, at, &err);
}

int word_index(const char *words, const char *word)
{
	for (int index = 0; *words; index++) {
		size_t length = strcspn(words, " ");

		if (strncmp(words, word, length) == 0 && !word[length])
			return index;
		words += length + (words[length] == ' ');
	}
	return -1;
}
