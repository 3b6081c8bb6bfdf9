#include "symbols/demangle.h"

#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

static char *demangle_as(const char *symbol, int options)
{
	bool is_mangled = symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
	/* Rust's older mangling is valid C++ too, so Rust goes first. */
	char *name = is_mangled ? rust_demangle(symbol, options) : NULL;

	if (is_mangled && !name)
		name = cplus_demangle_v3(symbol, options);
	return name ? name : mem_string(symbol);
}

char *demangle(const char *symbol)
{
	return demangle_as(symbol, DMGL_ANSI);
}

char *demangle_with_parameters(const char *symbol)
{
	return demangle_as(symbol, DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP);
}
