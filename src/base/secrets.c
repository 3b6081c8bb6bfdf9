#include "base/secrets.h"

#include <ctype.h>
#include <string.h>

#include "base/affix.h"

#define MASK "***"
#define SPACES " \t\r\n"

/* The part of a text that is to be masked. */
struct secret {
	const char *start;
	const char *end;
};

/* A run of the characters that options, variables and URL schemes are made of. */
struct name {
	const char *start;
	const char *end;
	char before; /* a space at the start of the text */
};

/* These programs take a password in an option whose name does not say so. */
static const struct password_option {
	const char *program; /* how its name begins */
	const char *option;
	bool is_joined; /* to its value, always */
} password_options[] = {
	{.program = "mysql", .option = "-p", .is_joined = true},
	{.program = "mariadb", .option = "-p", .is_joined = true},
	{.program = "mongo", .option = "-p"},
	{.program = "sshpass", .option = "-p"},
	{.program = "redis-", .option = "-a"},
	{.program = "valkey-", .option = "-a"},
};

static bool is_among(char letter, const char *set)
{
	return letter && strchr(set, letter);
}

static bool is_in_name(char letter)
{
	return isalnum((unsigned char)letter) || is_among(letter, "_-.");
}

/* As in api-key, PGPASSWORD and secretId, but not keyspace or max-tokens. */
static bool names_a_secret(const struct name *name)
{
	static const char *const words[] = {
		"password", "passwd",	  "passphrase",	 "pass", "pwd",		  "token", "secret",
		"key",	    "credential", "credentials", "auth", "authorization", "cookie"};

	for (const char *at = name->start; at < name->end; at++) {
		for (size_t i = 0; i < ARRAY_COUNT(words); i++) {
			if (tolower((unsigned char)*at) != *words[i] ||
			    strncasecmp(at, words[i], strlen(words[i])) != 0)
				continue;
			const unsigned char *next = (const unsigned char *)at + strlen(words[i]);

			if (!isalpha(*next) || (isupper(*next) && islower(next[-1])))
				return true;
		}
	}
	return false;
}

/* The rest of a shell's word, which may be inside a quote already. */
static struct secret rest_of_word(const char *start, char quote, const char *stops)
{
	const char *at = start;

	for (; *at && (quote || !is_among(*at, stops)); at++) {
		if (*at == '\\' && quote != '\'' && at[1]) {
			at++;
		} else if (is_among(*at, "'\"") && (!quote || *at == quote)) {
			bool ends_word = !at[1] || is_among(at[1], SPACES ",}");

			/* A quote that was opened before the value is not part of it. */
			if (ends_word && (quote || at > start) && !memchr(start, *at, at - start))
				break;
			quote = quote ? '\0' : *at;
			if (!quote && ends_word)
				return (struct secret){.start = start, .end = at + 1};
		}
	}
	return (struct secret){.start = start, .end = at};
}

static char quote_before(const struct name *name)
{
	return is_among(name->before, "'\"") ? name->before : '\0';
}

/* The next word, unless that is a long option. */
static struct secret next_word(const char *at)
{
	const char *word = at + strspn(at, SPACES);

	return word == at || starts_with(word, "--") ? (struct secret){0}
						     : rest_of_word(word, '\0', SPACES);
}

static struct secret named_value(const struct name *name)
{
	const char *end = name->end;
	char quote = quote_before(name);

	if (*end == '=')
		return rest_of_word(end + 1, quote,
				    is_among(name->before, "?&") ? SPACES "&#" : SPACES);
	/* 'X-Api-Key: value' */
	if (quote && *end == ':')
		return rest_of_word(end + 1 + strspn(end + 1, SPACES), quote, SPACES);
	/* "password": "value" */
	if (quote && *end == quote && end[1] == ':')
		return rest_of_word(end + 2 + strspn(end + 2, SPACES), '\0', SPACES ",}");
	return *name->start == '-' ? next_word(end) : (struct secret){0};
}

/* In user:password@host. People leave a / or an @ in the password unescaped, so the last @ counts.
 */
static struct secret url_password(const char *authority)
{
	const char *colon = authority + strcspn(authority, SPACES ":/[");

	if (*colon != ':')
		return (struct secret){0};
	const char *start = colon + 1;
	size_t port_length = strspn(start, "0123456789");

	if (port_length && is_among(start[port_length], "/?"))
		return (struct secret){0};
	return (struct secret){.start = start, .end = memrchr(start, '@', strcspn(start, SPACES))};
}

/* In https://TOKEN@host, as Git's hosts take it. */
static struct secret url_token(const char *authority)
{
	const char *end = authority + strcspn(authority, SPACES ":/?#@");

	return (struct secret){.start = authority, .end = *end == '@' ? end : NULL};
}

/* In user:password@tcp(host), as Go's MySQL driver takes it. */
static struct secret dsn_password(const struct name *name)
{
	struct secret secret = url_password(name->start);

	return secret.end && (starts_with(secret.end, "@tcp(") ||
			      starts_with(secret.end, "@unix(") || starts_with(secret.end, "@/"))
		       ? secret
		       : (struct secret){0};
}

/* As in curl -u user:password. */
static struct secret login_password(const struct name *name)
{
	struct secret login = *name->end == '=' ? named_value(name) : next_word(name->end);
	const char *colon = login.end ? memchr(login.start, ':', login.end - login.start) : NULL;

	if (!colon || starts_with(colon, "://"))
		return (struct secret){0};
	return (struct secret){.start = colon + 1, .end = login.end};
}

static bool is_named(const struct name *name, const char *text)
{
	return starts_with(name->start, text) && name->start + strlen(text) == name->end;
}

static struct secret secret_after(const struct name *name, const struct password_option *special)
{
	if (special && starts_with(name->start, special->option)) {
		const char *rest = name->start + strlen(special->option);

		if (!is_among(*rest, SPACES))
			return rest_of_word(rest, quote_before(name), SPACES);
		if (!special->is_joined)
			return next_word(rest);
	}
	if (starts_with(name->end, "://")) {
		const char *authority = name->end + strlen("://");
		struct secret password = url_password(authority);

		return password.end || !starts_with(name->start, "http") ? password
									 : url_token(authority);
	}
	if (*name->end == ':' && is_among(name->before, SPACES "='\"") && dsn_password(name).end)
		return dsn_password(name);
	if (is_named(name, "-u") || is_named(name, "--user") || is_named(name, "--proxy-user"))
		return login_password(name);
	return names_a_secret(name) ? named_value(name) : (struct secret){0};
}

/* A statement's placeholder is no value. */
static bool is_blank(struct secret secret)
{
	return secret.end == secret.start || !secret.end ||
	       (secret.end == secret.start + 1 && *secret.start == '?');
}

char *secrets_mask(const char *text)
{
	const struct password_option *special = NULL;
	const char *copied = text;
	struct bytes masked = {0};

	for (const char *at = text; *at;) {
		struct name name = {.start = at, .end = at, .before = at > text ? at[-1] : ' '};

		while (is_in_name(*name.end))
			name.end++;
		struct secret secret =
			name.end > at ? secret_after(&name, special) : (struct secret){0};

		for (size_t i = 0; i < ARRAY_COUNT(password_options); i++)
			if (starts_with(at, password_options[i].program))
				special = &password_options[i];
		at = name.end > at ? name.end : at + 1;
		if (is_blank(secret))
			continue;
		bytes_printf(&masked, "%.*s" MASK, (int)(secret.start - copied), copied);
		at = copied = secret.end;
	}
	bytes_printf(&masked, "%s", copied);
	return (char *)masked.items;
}

static void mask_in_place(char **text)
{
	char *masked = secrets_mask(*text);

	free(*text);
	*text = masked;
}

static void mask_cell(struct cell *cell)
{
	char *masked = secrets_mask(cell->text);

	cell_replace_text(cell, masked);
	free(masked);
}

static void mask_table(const struct table *table)
{
	for (size_t i = 0; i < table->cells.count; i++) {
		struct cell *cell = &table->cells.items[i];
		enum cell_type type = table->shape->columns[i % table->shape->column_count].type;

		if (cell->is_null)
			continue;
		if (type == CELL_TEXT)
			mask_cell(cell);
		else if (type == CELL_TABLE)
			mask_table(cell->table);
		else if (type == CELL_LIST)
			vec_for_each(text, cell->list)
				mask_in_place(text);
	}
}

void secrets_mask_result(const struct result *result)
{
	vec_for_each(warning, &result->warnings)
		mask_in_place(warning);
	vec_for_each(table, &result->tables)
		mask_table(*table);
	vec_for_each(interval, &result->intervals)
		secrets_mask_result(*interval);
}
