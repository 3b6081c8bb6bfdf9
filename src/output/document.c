#include "output/document.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "output/markup.h"
#include "output/render.h"

struct document_line *document_add(struct document *page, enum line_kind kind, const char *format,
				   ...)
{
	va_list args;

	va_start(args, format);
	char *text = mem_vprintf(format, args);

	va_end(args);
	vec_push(page, (struct document_line){.kind = kind, .text = text_escape(text)});
	free(text);
	return vec_last(page);
}

void document_add_warnings(struct document *page, const struct strings *warnings)
{
	vec_for_each(warning, warnings)
		document_add(page, LINE_PLAIN, "warning: %s", *warning);
}

void document_add_result(struct document *page, const struct result *result)
{
	char *text = NULL;
	size_t size;
	struct renderer renderer = {.out = open_memstream(&text, &size), .format = FORMAT_TEXT};

	if (!renderer.out)
		return;
	render_result(&renderer, result, &(struct error){0});
	fclose(renderer.out);
	for (char *rest = text; rest;)
		document_add(page, LINE_PLAIN, "%s", strsep(&rest, "\n"));
	free(text);
}

void document_free(struct document *page)
{
	vec_for_each(line, page) {
		free(line->text);
		free(line->anchor);
		free(line->target);
	}
	vec_free(page);
}

ssize_t page_follow(const struct document *page, const struct document_line *line)
{
	for (size_t i = 0; line->target && i < page->count; i++)
		if (page->items[i].anchor && strcmp(page->items[i].anchor, line->target) == 0)
			return (ssize_t)i;
	return -1;
}

void document_write_text(const struct document *page, FILE *out)
{
	vec_for_each(line, page)
		fprintf(out, "%s\n", line->text);
}

static void write_html_line(const struct document *page, const struct document_line *line,
			    FILE *out)
{
	static const char *const classes[] = {[LINE_PLAIN] = "plain",
					      [LINE_HEADING] = "heading",
					      [LINE_SOURCE] = "source",
					      [LINE_CODE] = "code"};
	ssize_t target = page_follow(page, line);

	fprintf(out, "<a id=\"n%td\" class=\"%s\"", line - page->items, classes[line->kind]);
	if (target >= 0)
		fprintf(out, " href=\"#n%zd\"", target);
	if (line->heat > 0)
		fprintf(out, " style=\"background:rgba(255,90,30,%.2f)\"", 0.6 * sqrt(line->heat));
	putc('>', out);
	markup_print(out, line->text);
	fputs("</a>\n", out);
}

void document_write_html(const struct document *page, const char *title, FILE *out)
{
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>", out);
	markup_print(out, title);
	fputs("</title>\n<style>\n"
	      ":root { color-scheme: light dark; font: 13px/1.4 monospace }\n"
	      "a { display: block; min-height: 1.4em; white-space: pre; color: inherit;\n"
	      "  text-decoration: none; scroll-margin: 30vh }\n"
	      "a[href]::after { content: ' \\2192'; color: #38f }\n"
	      "a[href]:hover, a:target { outline: 1px solid #38f }\n"
	      ".heading { font-weight: bold; border-bottom: 1px solid #888 }\n"
	      ".source { font-weight: bold; color: #075 }\n"
	      "@media (prefers-color-scheme: dark) { .source { color: #4ca } }\n"
	      /* Only the plain colour of text can be read on every heat. */
	      "a[style], a[style]::after { color: CanvasText }\n"
	      "</style>\n",
	      out);
	vec_for_each(line, page)
		write_html_line(page, line, out);
	fputs("</html>\n", out);
}
