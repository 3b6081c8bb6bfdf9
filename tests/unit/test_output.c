#include <string.h>

#include "output/formats.h"
#include "output/render.h"
#include "unit.h"

static const struct column columns[] = {
	{.key = "comm", .heading = "COMM", .type = CELL_TEXT, .fold = FOLD_FRAMES},
	{.key = "time_ns.user", .heading = "USER", .type = CELL_NS, .fold = FOLD_WEIGHT},
	{.key = "time_ns.idle", .type = CELL_NS, .fold = FOLD_WEIGHT},
	{.key = "calls", .heading = "CALLS", .type = CELL_COUNT},
};
static const struct table_shape shape = {.key = "threads",
					 .title = "Threads",
					 .layout = LAYOUT_GRID,
					 COLUMNS(columns),
					 .text_rows = 1};

static void add_row(struct table *table, const char *comm, int64_t user_ns)
{
	table_put_text(table, comm);
	table_put_int(table, user_ns);
	table_put_int(table, 0);
	table_put_int(table, 1200);
}

static void expect(enum format format, const char *expected)
{
	struct result *result = result_create("demo");
	struct table *table = result_add_table(result, &shape);
	struct error err;
	char *text;
	size_t size;
	struct renderer renderer = {open_memstream(&text, &size), format};

	add_row(table, "plain", 5);
	add_row(table, "=a;\"\033<\xff", 2500);
	table_sort(table, "time_ns.user");
	assert_int_equal(render_result(&renderer, result, &err), 0);
	fclose(renderer.out);
	assert_string_equal(text, expected);
	free(text);
	result_destroy(result);
}

TEST(text_aligns_escapes_and_shortens)
{
	expect(FORMAT_TEXT, "Threads\n"
			    "  COMM              USER  CALLS\n"
			    "  =a;\"\\x1b<\\xff  2.50 us  1,200\n"
			    "  ... and 1 more (--all-rows shows them)\n");
}

TEST(json_nests_dotted_keys)
{
	expect(FORMAT_JSONL,
	       "{\"tool\": \"demo\", \"start_ns\": 0, \"window_ns\": 0, \"events\": 0, "
	       "\"lost_events\": 0, \"warnings\": [], \"threads\": ["
	       "{\"comm\": \"=a;\\\"\\u001b\\u003c\\ufffd\", "
	       "\"time_ns\": {\"user\": 2500, \"idle\": 0}, \"calls\": 1200}, "
	       "{\"comm\": \"plain\", \"time_ns\": {\"user\": 5, \"idle\": 0}, \"calls\": 1200}]}\n");
}

TEST(csv_never_holds_a_formula)
{
	expect(FORMAT_CSV, "comm,time_ns.user,time_ns.idle,calls\n"
			   "\"'=a;\"\"\\x1b<\\xff\",2500,0,1200\n"
			   "plain,5,0,1200\n");
}

TEST(csv_writes_integers_as_printf_does)
{
	const int64_t values[] = {0, 9, 10, -1, -10, INT64_MAX, INT64_MIN};

	for (size_t i = 0; i < ARRAY_COUNT(values); i++) {
		char expected[32];
		char written[32] = "";
		FILE *out = fmemopen(written, sizeof(written), "w");

		csv_write_integer(out, values[i]);
		fclose(out);
		snprintf(expected, sizeof(expected), "%lld", (long long)values[i]);
		assert_string_equal(written, expected);
	}
}

TEST(a_name_cannot_add_a_folded_frame)
{
	expect(FORMAT_FOLDED, "=a:\"\\x1b<\\xff;user 2500\nplain;user 5\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_aligns_escapes_and_shortens),
		cmocka_unit_test(json_nests_dotted_keys),
		cmocka_unit_test(csv_never_holds_a_formula),
		cmocka_unit_test(csv_writes_integers_as_printf_does),
		cmocka_unit_test(a_name_cannot_add_a_folded_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
