/* Finding containers, in a tree of files laid out as the engines and the kernel lay theirs out. */
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "target/container.h"
#include "unit.h"

#define ID(start) start "0123456789abcdef0123456789abcdef0123456789abcdef0123456789ab"
#define TASKS "/run/containerd/io.containerd.runtime.v2.task/"
#define WEB "/system.slice/docker-" ID("aaa1") ".scope"
#define CACHE "/machine.slice/libpod-" ID("bbb1") ".scope"
#define POD(id) "/kubepods.slice/kubepods-pod1.slice/cri-containerd-" ID(id) ".scope"
#define IN_POD(pod)                                                                                     \
	"{\"annotations\": {\"io.kubernetes.cri.container-name\": \"app\", "                            \
	"\"io.kubernetes.cri.sandbox-namespace\": \"prod\", \"io.kubernetes.cri.sandbox-name\": \"" pod \
	"\"}}"
#define CART "/kubepods/burstable/pod2"
#define CRIO(id) CART "/crio-" ID(id)
#define LOGS "/var/log/containers/"

static char root[] = "/tmp/hookline-containers-XXXXXX";

static void put(const char *name, const char *content)
{
	char *path = mem_printf("%s%s", root, name);

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = 0;
		mkdir(path, 0700);
	}
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(content, file);
	fclose(file);
	free(path);
}

#define PUT_CGROUP(path, populated)                                                                \
	put("/sys/fs/cgroup" path "/cgroup.events", "populated " populated "\nfrozen 0\n")
#define PUT_DOCKER(folder, id, name)                                                               \
	put(folder "/containers/" ID(id) "/config.v2.json",                                        \
	    "{\"ID\": \"" ID(id) "\", \"Name\": \"/" name "\"}")

static int lay_out(void **state)
{
	assert_non_null(mkdtemp(root));
	PUT_DOCKER("/var/lib/docker", "aaa1", "web");
	PUT_CGROUP(WEB, "1");
	PUT_CGROUP(WEB "/docker/" ID("eee1"), "1");
	put("/etc/docker/daemon.json", "{\"data-root\": \"/srv/docker\"}");
	PUT_DOCKER("/srv/docker", "aaa2", "bbb");
	PUT_CGROUP("/docker/" ID("aaa2"), "1");
	PUT_DOCKER("/var/lib/docker", "ddd1", "eee");
	PUT_CGROUP("/docker/" ID("ddd1"), "0");
	put("/var/lib/docker/containers/broken/config.v2.json", "{\"ID\": 7, \"Na");
	put("/var/lib/containers/storage/overlay-containers/containers.json",
	    "[7, {\"names\": [\"x\"]}, {\"id\": \"" ID(
		    "bbb1") "\", \"names\": [null, \"cache\"]},"
			    "{\"id\": \"" ID(
				    "1111") "\", \"names\": [\"k8s_api_cart-7_test_uid_0\"]},"
					    "{\"id\": \"" ID(
						    "2222") "\", \"names\": [\"k8s_POD_cart-7_test_uid_0\"]}]");
	PUT_CGROUP(CRIO("1111"), "1");
	PUT_CGROUP(CRIO("2222"), "1");
	PUT_CGROUP(CRIO("3333"), "1");
	PUT_CGROUP("/kubepods/pod3/" ID("4444"), "1");
	put(LOGS "cart-7_test_log-shipper-" ID("3333") ".log", "");
	put(LOGS "cart-7_test_log-shipper-" ID("5555") ".log", "");
	put(LOGS "api_other_cut-short-444401234567.log", "");
	put(LOGS "-.log", "");
	put(LOGS "no-parts-" ID("2222") ".log", "");
	PUT_CGROUP("/machine.slice/libpod-conmon-" ID("bbb1") ".scope", "1");
	PUT_CGROUP("/a.slice/libpod-conmon-" ID("fff1") ".scope", "1");
	PUT_CGROUP(CACHE, "1");
	put(TASKS "k8s.io/" ID("ccc1") "/config.json", IN_POD("shop-0"));
	put(TASKS "k8s.io/" ID("ccc2") "/config.json", IN_POD("shop-1"));
	PUT_CGROUP(POD("ccc1"), "1");
	PUT_CGROUP(POD("ccc2"), "1");
	put(TASKS "default/queue/config.json", "{\"annotations\": {\"nerdctl/name\": \"jobs\"}}");
	put(TASKS "default/queue/init.pid", "4242");
	put("/proc/4242/cgroup", "0::/default/queue/init.scope\n");
	return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static int clear_away(void **state)
{
	return nftw(root, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static void expect(const char *wanted, const char *cgroup)
{
	struct error err;
	char *folder = container_find(root, wanted, &err);

	if (!folder)
		fail_msg("%s", err.message);
	assert_string_equal(folder + strlen(root) + strlen("/sys/fs/cgroup"), cgroup);
	free(folder);
}

static void expect_refusal(const char *wanted, const char *message, const char *hint)
{
	struct error err;

	assert_null(container_find(root, wanted, &err));
	assert_contains(err.message, message);
	assert_contains(err.hint, hint);
}

TEST(each_engine_is_found_by_name_and_by_id)
{
	expect("web", WEB);
	expect("/web", WEB);
	expect("aaa1", WEB);
	expect(ID("aaa1"), WEB);
	expect("cache", CACHE);
	expect("bbb101234567", CACHE);
	expect("shop-1/app", POD("ccc2"));
	expect("queue", "/default/queue");
	expect("jobs", "/default/queue");
	expect("eee1", WEB "/docker/" ID("eee1"));
}

TEST(kubernetes_names_a_container_or_a_whole_pod)
{
	expect("prod/shop-1/app", POD("ccc2"));
	expect("test/cart-7/api", CRIO("1111"));
	expect("cart-7/log-shipper", CRIO("3333"));
	expect("test/cart-7", CART);
	expect("cart-7", CART);
	expect("other/api", "/kubepods/pod3");
	expect("api", CRIO("1111")); /* a container wins over a pod */
	expect_refusal("prod/cart-7", "no running container", "(test/cart-7/api)");
}

static void expect_name(const char *cgroup, const char *wanted, bool is_awaited)
{
	bool may_follow;
	char *name = container_name_of(root, cgroup, &may_follow);

	assert_string_equal(name ?: "none", wanted);
	assert_int_equal(may_follow, is_awaited);
	free(name);
}

TEST(a_cgroup_has_the_name_of_its_container)
{
	expect_name(POD("ccc1"), "prod/shop-0/app", false);
	expect_name(CRIO("1111") "/container", "test/cart-7/api", false);
	expect_name(CRIO("3333"), "test/cart-7/log-shipper", false);
	expect_name("/kubepods/pod3/" ID("4444"), "other/api/cut-short", false);
	expect_name(WEB "/docker/" ID("eee1"), "web", false);
	expect_name(CACHE, "cache", false);
	expect_name(CRIO("2222"), "none", true);
	expect_name(CART "/crio-conmon-" ID("1111"), "none", false);
	expect_name("/system.slice/cron.service", "none", false);
}

TEST(a_name_wins_over_the_beginning_of_an_id)
{
	expect("bbb", "/docker/" ID("aaa2"));
	expect_refusal("eee", "eee is not running", "eee101234567");
}

TEST(a_miss_or_a_tie_lists_the_choices)
{
	expect_refusal("aaa", "2 containers match", "aaa101234567 (web)");
	expect_refusal("app", "2 containers match", "(prod/shop-0/app)");
	expect_refusal("wbe", "no running container", "(cache)");
	expect_refusal("fff1", "no running container", "queue");
	expect_refusal("", "no running container", "(web)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_engine_is_found_by_name_and_by_id),
		cmocka_unit_test(kubernetes_names_a_container_or_a_whole_pod),
		cmocka_unit_test(a_cgroup_has_the_name_of_its_container),
		cmocka_unit_test(a_name_wins_over_the_beginning_of_an_id),
		cmocka_unit_test(a_miss_or_a_tie_lists_the_choices),
	};

	return cmocka_run_group_tests(tests, lay_out, clear_away);
}
