/* Redis's RESP2 and RESP3, and its inline commands. */

#include "base/units.h"
#include "bpf/shared_hash.h"
#include "protocols/ascii.h"
#include "protocols/parser.h"
#include "protocols/redis_commands.h"

#define CACHED_COMMANDS 8
#define MAX_ELEMENTS UINT32_MAX

enum redis_kind {
	ORDINARY,
	PING,	      /* with QUIT and RESET, all else that a RESP2 subscriber may send */
	SUBSCRIPTION, /* it is confirmed once for each channel */
	CLIENT,
	ENDS_REQUESTS, /* the server goes on to send a stream */
};

struct redis_command {
	uint64_t word; /* as it was sent, if it is that short */
	uint32_t name;
	uint8_t kind;
};

struct redis_state {
	uint64_t arguments_left;
	uint64_t elements_left; /* of the reply or the push, however deeply they are nested */
	bool is_push, is_confirmation;
	bool is_in_long_line;
	struct redis_command cache[CACHED_COMMANDS];
};

/* Reads a line such as "$5\r\n" and returns its size. A count of -1 is stored as UINT64_MAX. */
static inline ssize_t read_count(struct excerpt in, uint64_t *count)
{
	size_t at = 1 + ascii_read_decimal(in.data + 1, in.size_bytes - 1, count);

	if (at == 1 && in.size_bytes > 1) {
		if (in.data[1] != '-')
			return UNIT_INVALID;
		*count = UINT64_MAX;
		at = strlen("$-1");
	}
	if (at + 2 > in.size_bytes)
		return UNIT_INCOMPLETE;
	return in.data[at] == '\r' && in.data[at + 1] == '\n' && *count + 1 <= MAX_ELEMENTS
		       ? (ssize_t)at + 2
		       : UNIT_INVALID;
}

/* Reads the count of words and the first of them, and returns their size. */
static inline ssize_t read_command(struct excerpt in, uint64_t *count, struct excerpt *word)
{
	uint64_t word_bytes;
	ssize_t at = read_count(in, count);

	if (at <= 0 || (size_t)at == in.size_bytes)
		return at < 0 ? UNIT_INVALID : UNIT_INCOMPLETE;
	if (!*count || *count == UINT64_MAX || in.data[at] != '$')
		return UNIT_INVALID;
	ssize_t line_bytes = read_count(excerpt_after(in, at), &word_bytes);

	if (line_bytes <= 0 || word_bytes == UINT64_MAX)
		return line_bytes ? UNIT_INVALID : UNIT_INCOMPLETE;
	at += line_bytes;
	*word = (struct excerpt){
		.data = in.data + at,
		.size_bytes = word_bytes < REDIS_COMMAND_MAX_BYTES ? word_bytes : 0,
	};
	return at + word->size_bytes > in.size_bytes ? UNIT_INCOMPLETE
						     : at + (ssize_t)word_bytes + 2;
}

static bool spell_command(struct excerpt word, char out[REDIS_COMMAND_MAX_BYTES])
{
	if (word.size_bytes >= REDIS_COMMAND_MAX_BYTES || memchr(word.data, 0, word.size_bytes))
		return false;
	for (size_t i = 0; i < word.size_bytes; i++)
		out[i] = ascii_is_lower(word.data[i]) ? word.data[i] - 'a' + 'A' : word.data[i];
	out[word.size_bytes] = '\0';
	return redis_is_command(out);
}

static struct excerpt first_word(struct excerpt line)
{
	size_t at = 0;

	while (at < line.size_bytes && line.data[at] > ' ')
		at++;
	return (struct excerpt){.data = line.data, .size_bytes = at};
}

static enum probe_answer redis_probe(struct excerpt in)
{
	char command[REDIS_COMMAND_MAX_BYTES];
	struct excerpt word = first_word(in);
	uint64_t count;

	if (in.data[0] == '*') {
		ssize_t size_bytes = read_command(in, &count, &word);

		if (size_bytes == UNIT_INCOMPLETE)
			return PROBE_INCOMPLETE;
		return size_bytes > 0 && spell_command(word, command) ? PROBE_YES : PROBE_NO;
	}
	size_t line_bytes = excerpt_line_bytes(in);

	return line_bytes && spell_command(word, command) &&
			       !memmem(in.data, line_bytes, " HTTP/", 6)
		       ? PROBE_IF_ANSWERED
		       : PROBE_NO;
}

static enum redis_kind kind_of(const char *command)
{
	if (strstr(command, "SUBSCRIBE"))
		return SUBSCRIPTION;
	if (!strcmp(command, "PING") || !strcmp(command, "QUIT") || !strcmp(command, "RESET"))
		return PING;
	if (!strcmp(command, "CLIENT"))
		return CLIENT;
	bool is_stream = !strcmp(command, "MONITOR") || !strcmp(command, "PSYNC") ||
			 !strcmp(command, "SYNC") || !strcmp(command, "REPLCONF");

	return is_stream ? ENDS_REQUESTS : ORDINARY;
}

static struct redis_command look_up(struct conversation *conversation, struct excerpt word)
{
	struct redis_state *state = conversation->state;
	char command[REDIS_COMMAND_MAX_BYTES];
	uint64_t packed = word.size_bytes;

	for (size_t i = 0; i < word.size_bytes; i++)
		packed = packed << 8 | word.data[i];
	struct redis_command *cached =
		&state->cache[(packed * GOLDEN_RATIO >> 32) % CACHED_COMMANDS];
	bool is_short = word.size_bytes < sizeof(packed);

	if (is_short && cached->word == packed)
		return *cached;
	if (!spell_command(word, command))
		return (struct redis_command){0};
	struct redis_command found = {
		.word = packed,
		.name = conversation->is_tentative ? 0 : intern_word(conversation, command),
		.kind = kind_of(command),
	};

	if (is_short && found.name)
		*cached = found;
	return found;
}

/* After CLIENT REPLY OFF or SKIP, commands have no replies. */
static bool turns_replies_off(struct excerpt arguments)
{
	static const char reply[] = "\r\n$5\r\nreply\r\n";

	return arguments.size_bytes >= strlen(reply) &&
	       ascii_matches(arguments.data, reply, strlen(reply));
}

static ssize_t parse_command(struct conversation *conversation, struct excerpt in)
{
	struct redis_state *state = conversation->state;
	struct excerpt word = {0};
	uint64_t count = 1;
	ssize_t size_bytes;

	if (in.data[0] == '*') {
		size_bytes = read_command(in, &count, &word);
	} else if (ascii_is_letter(in.data[0])) {
		size_bytes = excerpt_line_bytes(in);
		word = first_word(in);
	} else {
		return in.data[0] == '\r' || in.data[0] == '\n' ? 1 : UNIT_INVALID;
	}
	if (size_bytes == UNIT_INVALID)
		return UNIT_INVALID;
	struct pending_exchange *request = exchange_begin(conversation);

	if (size_bytes == UNIT_INCOMPLETE)
		return UNIT_INCOMPLETE;
	struct redis_command command = look_up(conversation, word);

	request->kind = command.kind;
	request->value = state->arguments_left = count - 1;
	exchange_name(conversation, command.name);
	if (command.kind == ENDS_REQUESTS ||
	    (command.kind == CLIENT &&
	     turns_replies_off(excerpt_after(in, word.data + word.size_bytes - in.data))))
		conversation->must_give_up = true;
	return size_bytes;
}

static ssize_t redis_parse_request(struct conversation *conversation, struct excerpt in)
{
	struct redis_state *state = conversation->state;
	ssize_t at = 0;

	if (!state->arguments_left) {
		at = parse_command(conversation, in);
		if (at <= 0)
			return at;
	}
	for (; state->arguments_left && (size_t)at < in.size_bytes; state->arguments_left--) {
		uint64_t length;
		ssize_t line_bytes = read_count(excerpt_after(in, at), &length);

		if (in.data[at] != '$' || line_bytes == UNIT_INVALID || length == UINT64_MAX)
			return UNIT_INVALID;
		if (line_bytes == UNIT_INCOMPLETE)
			return at;
		at += line_bytes + length + 2;
	}
	if (!state->arguments_left)
		exchange_end_request(conversation);
	return at;
}

static bool word_ends_with(struct excerpt word, const char *text)
{
	return word.size_bytes <= strlen(text) + 3 && excerpt_ends_with(word, text, strlen(text));
}

/* Decides whether an array answers a command. Returns false if more of it is needed. */
static bool classify_array(struct conversation *conversation, struct excerpt in)
{
	struct redis_state *state = conversation->state;
	const struct pending_exchange *oldest = pending_oldest(conversation);
	bool may_be_push = in.data[0] == '>' || !oldest || oldest->kind != ORDINARY;
	struct excerpt word;
	uint64_t count;

	if (!may_be_push)
		return true;
	ssize_t size_bytes = read_command(in, &count, &word);

	if (size_bytes == UNIT_INCOMPLETE && !excerpt_starts_with(in, "*0\r\n") &&
	    !excerpt_starts_with(in, "*-1\r\n"))
		return false;
	bool has_word = size_bytes > 0 && count >= 3 && count <= 4;
	bool is_subscription = has_word && word_ends_with(word, "subscribe");

	state->is_confirmation = is_subscription && oldest && oldest->kind == SUBSCRIPTION;
	state->is_push = !state->is_confirmation && (in.data[0] == '>' || is_subscription ||
						     (has_word && word_ends_with(word, "message")));
	return true;
}

/* Returns the size of one element, without those that it contains, which it counts. */
static ssize_t read_element(struct redis_state *state, struct excerpt in)
{
	uint64_t count;
	ssize_t size_bytes;

	switch (state->is_in_long_line ? '+' : in.data[0]) {
	case '$':
	case '=':
	case '!':
		size_bytes = read_count(in, &count);
		return size_bytes > 0 && count != UINT64_MAX ? size_bytes + (ssize_t)count + 2
							     : size_bytes;
	case '*':
	case '~':
	case '>':
	case '%':
	case '|':
		size_bytes = read_count(in, &count);
		if (size_bytes <= 0 || count == UINT64_MAX)
			return size_bytes;
		/* A map has pairs, and attributes come before the element that they describe. */
		state->elements_left += in.data[0] == '%'   ? 2 * count
					: in.data[0] == '|' ? 2 * count + 1
							    : count;
		return size_bytes;
	case '+':
	case '-':
	case ':':
	case '_':
	case ',':
	case '#':
	case '(':
		size_bytes = excerpt_line_bytes(in);
		state->is_in_long_line = !size_bytes;
		state->elements_left += !size_bytes;
		return size_bytes ?: (ssize_t)in.size_bytes;
	default:
		return UNIT_INVALID;
	}
}

static void end_reply(struct conversation *conversation)
{
	const struct redis_state *state = conversation->state;
	struct pending_exchange *oldest = pending_oldest(conversation);

	if (state->is_push)
		return;
	if (oldest && state->is_confirmation && oldest->value > 1)
		oldest->value--;
	else
		exchange_end_reply(conversation, 0);
}

static ssize_t redis_parse_reply(struct conversation *conversation, struct excerpt in)
{
	struct redis_state *state = conversation->state;
	uint16_t flags = EXCHANGE_REPLY_CHUNK;
	size_t at = 0;

	if (!state->elements_left) {
		uint8_t type = in.data[0];

		state->is_push = state->is_confirmation = false;
		if ((type == '*' || type == '>') && !classify_array(conversation, in))
			return UNIT_INCOMPLETE;
		flags |= type == '-' || type == '!' ? EXCHANGE_IS_ERROR : 0;
		state->elements_left = 1;
	}
	for (; state->elements_left && at < in.size_bytes; state->elements_left--) {
		ssize_t size_bytes = read_element(state, excerpt_after(in, at));

		if (size_bytes == UNIT_INVALID)
			return UNIT_INVALID;
		if (size_bytes == UNIT_INCOMPLETE)
			break;
		at += size_bytes;
	}
	if (!state->is_push)
		exchange_reply(conversation, flags, 0);
	if (!state->elements_left)
		end_reply(conversation);
	return at;
}

static void redis_reset(struct conversation *conversation, bool is_request)
{
	struct redis_state *state = conversation->state;

	if (is_request)
		state->arguments_left = 0;
	else
		state->elements_left = state->is_in_long_line = 0;
}

const struct protocol_parser redis_parser = {
	.id = PROTOCOL_REDIS,
	.state_bytes = sizeof(struct redis_state),
	.probe = redis_probe,
	.parse_request = redis_parse_request,
	.parse_reply = redis_parse_reply,
	.reset = redis_reset,
};
