#include "base/demangle.h"

#include <ctype.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* as on Fedora */
#endif

/* Compilers rename a function whose linkage or way of taking parameters they have changed. */
static void drop_clone_suffix(char *name)
{
	static const char *const suffixes[] = {".isra.", ".constprop.", ".lto_priv.", ".llvm.",
					       ".abi0"};

	for (size_t i = 0; i < ARRAY_COUNT(suffixes); i++) {
		char *suffix = strstr(name, suffixes[i]);

		if (suffix && suffix != name &&
		    !isalpha((unsigned char)suffix[strlen(suffixes[i])]))
			*suffix = '\0';
	}
}

static char *demangle_as(const char *symbol, int options)
{
	bool is_mangled = symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
	/* Rust's older mangling is valid C++ too, so Rust goes first. */
	char *name = is_mangled ? rust_demangle(symbol, options) : NULL;

	if (is_mangled && !name)
		name = cplus_demangle_v3(symbol, options);
	if (!name)
		name = mem_string(symbol);
	drop_clone_suffix(name);
	return name;
}

char *demangle(const char *symbol)
{
	return demangle_as(symbol, DMGL_ANSI);
}

char *demangle_with_parameters(const char *symbol)
{
	return demangle_as(symbol, DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP);
}
