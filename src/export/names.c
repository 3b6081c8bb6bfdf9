#include "export/names.h"

#include <string.h>

#include "base/secrets.h"
#include "base/text.h"

const char *export_name(struct dict *names, const char *text)
{
	char **escaped = dict_ensure(names, text, strlen(text), sizeof(char *))->value;

	if (!*escaped) {
		char *masked = secrets_mask(text);

		*escaped = text_escape(masked);
		free(masked);
	}
	return *escaped;
}

static void release_name(void *value)
{
	free(*(char **)value);
}

void export_names_free(struct dict *names)
{
	dict_free(names, release_name);
}
