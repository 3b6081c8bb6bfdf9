#include <string.h>

#include "base/mem.h"
#include "trace/calls/notation.h"

static const struct call_form undescribed = {NULL, {HEX, HEX, HEX, HEX, HEX, HEX}};

/* i386 has newer calls, under longer names, that take what the 64-bit ones do. */
static const char *usual_name(const char *name)
{
	static const char *const aliases[][2] = {
		{"fcntl64", "fcntl"},	  {"getuid32", "getuid"},   {"getgid32", "getgid"},
		{"geteuid32", "geteuid"}, {"getegid32", "getegid"}, {"ugetrlimit", "getrlimit"},
	};

	for (size_t i = 0; i < ARRAY_COUNT(aliases); i++)
		if (strcmp(name, aliases[i][0]) == 0)
			return aliases[i][1];
	return name;
}

const struct call_form *call_forms(const char *name, struct call_abi abi)
{
	static const struct call_form *const tables[] = {file_calls, io_calls, socket_calls,
							 process_calls, wait_calls};

	name = usual_name(name);
	for (size_t i = 0; i < ARRAY_COUNT(tables); i++)
		for (const struct call_form *form = tables[i]; form->name; form++)
			if (strcmp(form->name, name) == 0)
				return form->is_64_bit_only && abi.word_bytes == 4 ? &undescribed
										   : form;
	return &undescribed;
}
