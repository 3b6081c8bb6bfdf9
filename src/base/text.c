#include "base/text.h"

#include <string.h>

#include "base/affix.h"
#include "base/units.h"
#include "base/vec.h"

size_t utf8_decode(const char *text, uint32_t *code_point)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	const uint8_t *bytes = (const uint8_t *)text;

	*code_point = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t value = bytes[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return length;
}

size_t utf8_put(uint32_t code_point, uint8_t *out)
{
	static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
	size_t more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);

	for (size_t i = more; i > 0; i--, code_point >>= 6)
		out[i] = 0x80 | (code_point & 0x3f);
	out[0] = leads[more] | code_point;
	return more + 1;
}

size_t byte_order_mark_bytes(const char *text)
{
	static const char mark[] = "\xef\xbb\xbf";

	return starts_with(text, mark) ? strlen(mark) : 0;
}

/* Besides C0 and C1, the marks that reverse or break the line they stand in. */
bool text_is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

char *text_escape(const char *text)
{
	char *escaped = mem_array(strlen(text) + 1, 4);
	char *out = escaped;

	while (*text) {
		uint32_t code;
		size_t length = utf8_decode(text, &code);

		if (!length || text_is_control(code)) {
			out += snprintf(out, 5, "\\x%02x", (uint8_t)*text++);
		} else {
			out = mempcpy(out, text, length);
			text += length;
		}
	}
	return escaped;
}

void text_print(FILE *out, const char *text)
{
	char *escaped = text_escape(text);

	fputs(escaped, out);
	free(escaped);
}

/* wcwidth() would need a UTF-8 locale, which servers often lack. */
static size_t columns_of(uint32_t code)
{
	if (code >= 0x300 && code <= 0x36f)
		return 0;
	bool is_wide = (code >= 0x2e80 && code <= 0xa4cf) || (code >= 0xac00 && code <= 0xd7a3) ||
		       (code >= 0xff00 && code <= 0xff60) || (code >= 0x1f300 && code <= 0x3fffd);

	return is_wide ? 2 : 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text) {
		uint32_t code;

		text += max_u64(utf8_decode(text, &code), 1);
		width += columns_of(code);
	}
	return width;
}

size_t text_distance(const char *left, const char *right)
{
	size_t width = strlen(right) + 1;
	size_t *rows = mem_array(width, 3 * sizeof(*rows));
	size_t *row = rows;

	for (size_t j = 0; j < width; j++)
		row[j] = j;
	for (size_t i = 1; left[i - 1]; i++) {
		const size_t *above = row;
		const size_t *two_above = rows + (i + 1) % 3 * width;

		row = rows + i % 3 * width;
		row[0] = i;
		for (size_t j = 1; j < width; j++) {
			row[j] = min_u64(above[j - 1] + (left[i - 1] != right[j - 1]),
					 min_u64(above[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && left[i - 1] == right[j - 2] &&
			    left[i - 2] == right[j - 1])
				row[j] = min_u64(row[j], two_above[j - 2] + 1);
		}
	}
	size_t distance = row[width - 1];

	free(rows);
	return distance;
}
