#include <math.h>
#include <string.h>

#include "base/dict.h"
#include "base/hist.h"
#include "base/sparse.h"
#include "base/stack.h"
#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "unit.h"

static int ascending(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

TEST(percentiles_are_within_one_percent_of_a_sorted_list)
{
	for (uint64_t seed = 1, round = 0; round < 40; round++) {
		VEC(uint64_t) values = {0};
		struct hist halves[2] = {0};
		uint64_t total = 0;

		do {
			uint64_t value = next_random(&seed) >> (20 + next_random(&seed) % 44);

			vec_push(&values, value);
			hist_add(&halves[value % 2], value);
			total += value;
		} while (values.count < round * 50);
		hist_merge(&halves[0], &halves[1]);
		vec_sort(&values, ascending);
		assert_int_equal(halves[0].total, total);
		assert_int_equal(halves[0].min, values.items[0]);
		for (size_t percent = 1; percent <= 100; percent++) {
			size_t rank = (percent * values.count + 99) / 100;
			double truth = (double)values.items[rank - 1];

			assert_true(fabs((double)hist_percentile(&halves[0], (double)percent) -
					 truth) <= truth / 100);
		}
		hist_free(&halves[0]);
		hist_free(&halves[1]);
		vec_free(&values);
	}
}

TEST(buckets_split_at_powers_of_two)
{
	struct hist hist = {0};
	struct hist_bucket buckets[HIST_MAX_BUCKETS];

	hist_add(&hist, 1023);
	hist_add_many(&hist, 1024, 2);
	hist_add(&hist, 4096);
	assert_int_equal(hist_buckets(&hist, 1, buckets), 4);
	struct hist_bucket expected[] = {
		{512, 1024, 1}, {1024, 2048, 2}, {2048, 4096, 0}, {4096, 8192, 1}};

	assert_memory_equal(buckets, expected, sizeof(expected));
	hist_free(&hist);
}

TEST(a_map_agrees_with_an_array)
{
	struct map map = {0};
	bool present[300] = {0};

	for (uint64_t seed = 2, step = 0; step < 50000; step++) {
		uint64_t key = next_random(&seed) % ARRAY_COUNT(present);

		assert_ptr_equal(map_get(&map, key << 20), present[key] ? &present[key] : NULL);
		present[key] = next_random(&seed) % 2;
		if (present[key])
			map_put(&map, key << 20, &present[key]);
		else
			map_remove(&map, key << 20);
	}
	map_free(&map, NULL);
}

TEST(keys_with_one_hash_stay_two)
{
	struct dict dict = {0};
	struct dict_entry *first = dict_ensure(&dict, "one", 3, 0);

	map_put(&dict.by_hash, hash_bytes("two", 3), first);
	assert_null(dict_find(&dict, "two", 3));
	assert_string_equal(dict_intern(&dict, "two"), "two");
	assert_ptr_equal(dict_intern(&dict, "one"), first->key);
	dict_free(&dict, NULL);
}

TEST(a_cut_stack_keeps_its_whole_frames)
{
	struct stack_pool pool = {0};
	struct bytes packed = {0};

	stack_pack_frame(&packed, &(struct frame){"inner", "app", "a.c", 7, true});
	stack_pack_frame(&packed, &(struct frame){"main", "app", "", 0, false});
	const struct stack *whole = stack_pool_unpack(&pool, packed.items, packed.count);

	assert_int_equal(whole->depth, 2);
	assert_true(whole->frames[0].is_inlined && whole->frames[0].line == 7);
	assert_ptr_equal(stack_pool_copy(&pool, whole), whole);
	assert_int_equal(stack_pool_unpack(&pool, packed.items, packed.count - 1)->depth, 1);
	stack_pool_free(&pool);
	vec_free(&packed);
}

TEST(durations_and_sizes_parse_as_typed)
{
	const char *bad[] = {"",   "s",	  "-1",		  "1x",
			     "1.", "1e3", "99999999999h", "99999999999999999999"};
	uint64_t value;

	assert_true(parse_duration("10", &value) && value == 10 * NS_PER_S);
	assert_true(parse_duration("0.3ms", &value) && value == 300000);
	assert_true(parse_duration("2m", &value) && value == 120 * NS_PER_S);
	assert_true(parse_size("1.5MiB", &value) && value == 1572864);
	for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
		assert_false(parse_duration(bad[i], &value));
}

TEST(figures_are_written_for_people)
{
	assert_string_equal(format_duration(999).text, "999 ns");
	assert_string_equal(format_duration(999700).text, "1.00 ms");
	assert_string_equal(format_duration(12340000000).text, "12.3 s");
	assert_string_equal(format_count(1234567).text, "1,234,567");
}

TEST(escaping_keeps_letters_and_disarms_controls)
{
	char *escaped = text_escape("é\033[2J\xff\xc2\x9b");

	assert_string_equal(escaped, "é\\x1b[2J\\xff\\xc2\\x9b");
	free(escaped);
}

TEST(sorting_keeps_rows_whole_and_equal_ones_in_order)
{
	static const struct column columns[] = {{.key = "weight", .type = CELL_COUNT},
						{.key = "place", .type = CELL_COUNT},
						{.key = "third", .type = CELL_TEXT}};
	static const struct table_shape shape = {COLUMNS(columns)};
	struct table *table = table_create(&shape);
	uint64_t seed = 1;

	for (int place = 0; place < 300; place++) {
		table_put_int(table, next_random(&seed) % 20);
		table_put_int(table, place);
		table_put_format(table, "%d", place / 3);
	}
	cell_replace_text(&table->cells.items[2], "changed");
	table_sort(table, "weight");
	for (size_t i = 1; i < 300; i++) {
		const struct cell *row = table_row(table, i), *above = table_row(table, i - 1);

		assert_true(
			above[0].integer > row[0].integer ||
			(above[0].integer == row[0].integer && above[1].integer < row[1].integer));
		assert_string_equal(row[2].text, row[1].integer
							 ? format_count(row[1].integer / 3).text
							 : "changed");
	}
	table_destroy(table);
}

TEST(sparse_words_come_back_as_they_were)
{
	uint64_t words[130], back[130], seed = 2;

	for (size_t count = 0; count <= ARRAY_COUNT(words); count++) {
		for (size_t i = 0; i < count; i++)
			words[i] = next_random(&seed) % 3 ? 0 : next_random(&seed);
		uint64_t *packed = sparse_pack(words, count);

		sparse_unpack(packed, back, count);
		assert_true(!memcmp(back, words, count * sizeof(*words)));
		free(packed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorting_keeps_rows_whole_and_equal_ones_in_order),
		cmocka_unit_test(sparse_words_come_back_as_they_were),
		cmocka_unit_test(percentiles_are_within_one_percent_of_a_sorted_list),
		cmocka_unit_test(buckets_split_at_powers_of_two),
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(keys_with_one_hash_stay_two),
		cmocka_unit_test(a_cut_stack_keeps_its_whole_frames),
		cmocka_unit_test(durations_and_sizes_parse_as_typed),
		cmocka_unit_test(figures_are_written_for_people),
		cmocka_unit_test(escaping_keeps_letters_and_disarms_controls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
