#include "output/markup.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void markup_print(FILE *out, const char *text)
{
	char *escaped = text_escape(text);

	for (const char *at = escaped; *at;) {
		uint32_t code = 0;
		size_t length = utf8_decode(at, &code);

		/* XML has no way to write U+FFFE and U+FFFF. */
		if (!length || code == 0xfffe || code == 0xffff)
			fputs("&#xfffd;", out);
		else if (strchr("<>&\"'", *at))
			fprintf(out, "&#%d;", *at);
		else
			fwrite(at, 1, length, out);
		at += length ? length : 1;
	}
	free(escaped);
}
