/* What is masked in pages and exports, and what must stay readable. */
#include <string.h>

#include "base/secrets.h"
#include "unit.h"

static void check(const char *text, const char *wanted)
{
	char *masked = secrets_mask(text);

	assert_string_equal(masked, wanted);
	free(masked);
}

TEST(the_values_of_secret_arguments_go)
{
	check("db --password=abc -h x", "db --password=*** -h x");
	check("db --password abc -h x", "db --password *** -h x");
	check("db -token -abc --api-key d --v", "db -token *** --api-key *** --v");
	check("env PGPASSWORD=a AWS_SECRET_ACCESS_KEY=b/c+d= db",
	      "env PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** db");
	check("java -Ddb.password=a&b --clientSecretId=c Main",
	      "java -Ddb.password=*** --clientSecretId=*** Main");
	check("db --opt=token=a --requirepass b", "db --opt=token=*** --requirepass ***");
	check("/usr/bin/mysql -uroot -pa!b shop", "/usr/bin/mysql -uroot -p*** shop");
	check("redis-cli -p 6379 -a abc ping", "redis-cli -p 6379 -a *** ping");
	check("curl -u ada:abc host", "curl -u ada:*** host");
}

TEST(a_quoted_value_goes_whole)
{
	check("db --password 'a b' next", "db --password *** next");
	check("db '--password=a b' next", "db '--password=***' next");
	check("db --password 'a'\\''b c' next", "db --password *** next");
	check("db '--password=a'\\''b c' next", "db '--password=*** next");
	check("db --password ' a' next", "db --password *** next");
	check("sh -c 'db --token=\"a b\" x --key=c' next",
	      "sh -c 'db --token=*** x --key=***' next");
	check("db --token=a\\ b next", "db --token=*** next");
	check("curl -H 'Authorization: Bearer a' host", "curl -H 'Authorization: ***' host");
	check("-d '{\"secret\":\"a b\",\"n\":1}'", "-d '{\"secret\":***,\"n\":1}'");
}

TEST(passwords_in_urls_go)
{
	check("psql postgres://ada:abc@db:5432/shop", "psql postgres://ada:***@db:5432/shop");
	check("--url=redis://:a/b@c@cache x@y", "--url=redis://:***@cache x@y");
	check("amqp://ada:1234@queue", "amqp://ada:***@queue");
	check("git clone https://ghp_abc@host/a.git", "git clone https://***@host/a.git");
	check("app --dsn=ada:a@b@tcp(db:3306)/shop", "app --dsn=ada:***@tcp(db:3306)/shop");
	check("GET /a?user=ada&access_token=abc&n=2", "GET /a?user=ada&access_token=***&n=2");
}

TEST(the_rest_stays)
{
	static const char *const texts[] = {
		"",
		"db --keyspace shop --max-tokens 100 --passive x --author=ada",
		"db --password --verbose",
		"db --password",
		"mysql -p shop",
		"ssh -p22 ada@host",
		"pull shop:1@sha256:ab https://host/@ada https://host?to=a@b",
		"http://host:8080/@ada http://[::1]:80/a@b ssh://git@host:22/a",
		"SELECT name FROM items WHERE key = ? AND token=?",
		"the key is held by token ring",
	};

	for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
		check(texts[i], texts[i]);
}

TEST(any_text_is_safe_to_mask)
{
	static const char *const parts[] = {"key", "-",	    "--",    "=",   ":",  "://",
					    "@",   " ",	    "'",     "\"",  "\\", "-u",
					    "-p",  "mysql", "mongo", "\xff"};
	uint64_t seed = 1;

	for (int trial = 0; trial < 20000; trial++) {
		struct bytes text = {0};

		bytes_printf(&text, "%s", "--token=hidden ");
		for (uint64_t count = next_random(&seed) % 12; count; count--)
			bytes_printf(&text, "%s", parts[next_random(&seed) % ARRAY_COUNT(parts)]);
		char *exact = mem_string((const char *)text.items);
		char *masked = secrets_mask(exact);

		assert_null(strstr(masked, "hidden"));
		free(masked);
		free(exact);
		vec_free(&text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_values_of_secret_arguments_go),
		cmocka_unit_test(a_quoted_value_goes_whole),
		cmocka_unit_test(passwords_in_urls_go),
		cmocka_unit_test(the_rest_stays),
		cmocka_unit_test(any_text_is_safe_to_mask),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
