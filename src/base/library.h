/* Libraries that are loaded on first use. A static build has them linked in instead. */
#pragma once

#include "base/error.h"

/* The library stays loaded. Returns NULL and fills err if it is not installed. */
void *library_open(const char *name, struct error *err);

#ifdef HOOKLINE_STATIC
#define LIBRARY_FUNCTION(library, name) (&(name))
#else
#include <dlfcn.h>
#define LIBRARY_FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, #name))
#endif
