#include "base/library.h"

#ifdef HOOKLINE_STATIC
#include <nss.h>

/* Other sources of users are the machine's own modules, which a static C library cannot trust. */
__attribute__((constructor)) static void read_users_from_files(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
}

void *library_open(const char *name, struct error *err)
{
	static char linked_in;

	return &linked_in;
}
#else
void *library_open(const char *name, struct error *err)
{
	void *library = dlopen(name, RTLD_LAZY);

	if (!library)
		error_set(err, "cannot load %s", dlerror());
	return library;
}
#endif
