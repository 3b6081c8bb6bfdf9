// The page that capture writes of a Redis server, and one too small for all of that trace.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import {
  address,
  ask,
  columnOf,
  figures,
  hookline,
  open,
  pageTest,
  pixelsOf,
  region,
  search,
  showTab,
  statesOf,
  sum,
  timesIn,
  totalRange,
} from "./support.js";

const TRACE = "redis/trace.hlt";
const report = ask("report", TRACE);

pageTest("capture's page has the connections, and requests without marks", async (page) => {
  await open(page, "redis/trace.html");
  assert.deepEqual(await figures(region(page, "Where the time went")), statesOf(report.total));
  assert.equal(await page.getByRole("note").filter({ hasText: "summarised" }).count(), 0);
  assert.match(await page.locator(".label.request").first().innerText(), /\d [µm]s/);
  await showTab(page, "Connections");
  const table = region(page, "Connections");
  await table.getByRole("button", { name: "received" }).click();
  const received = ask("tcplife", "-i", TRACE).connections.map(({ rx_bytes }) => rx_bytes);
  assert.ok(received.length >= 8);
  assert.deepEqual(await columnOf(table, "received"), received.sort((a, b) => b - a).slice(0, 50));
});

pageTest("the page has the endpoints, and the steps of the slowest request", async (page) => {
  // The rows hold the longest in view, and on a busy machine a GET can outlast the script.
  await open(page, "redis/trace.html", "q=EVAL");
  const [slowest] = ask("path", TRACE, "--slowest", 1, "--endpoint", "EVAL").requests;
  await page.locator(".label.request", { hasText: slowest.name }).first().click();
  await page.locator(".steps").waitFor();
  const times = await timesIn(page.locator(".steps"));
  assert.equal(sum(times), slowest.duration_ns);
  await showTab(page, "Requests");
  const { endpoints } = ask("requests", TRACE);
  assert.deepEqual(
    await columnOf(region(page, "Endpoints"), "p99"),
    endpoints.slice(0, 10).map(({ latency }) => latency.p99_ns),
  );
});

pageTest("a request has its own read, and not the next connection's", async (page) => {
  const from = Math.round(report.window_ns / 4);
  const { rows: calls } = ask(
    "query",
    TRACE,
    "--from",
    `${from}ns`,
    "SELECT name, fd, start_ns, duration_ns FROM syscalls ORDER BY start_ns LIMIT 2000",
  );
  await open(
    page,
    "redis/trace.html",
    `from=${calls[100].start_ns}&to=${calls[900].start_ns}&q=GET`,
  );
  const shown = [];
  for (let step = 0; step < 5; step++) {
    await page.keyboard.press("Enter");
    const [start, end] = (await address(page, "request")).request.split("-");
    const reply = calls.findLast(({ name, start_ns }) => name === "write" && start_ns < end);
    const own = calls.findLast(
      ({ name, fd, start_ns }) => name === "read" && fd === reply.fd && start_ns < end,
    );
    shown.push((await figures(region(page, "Syscalls"), 1)).read === own.duration_ns);
    assert.equal(sum(await timesIn(region(page, "Time"))), end - start);
  }
  // A read that was preempted, or began before the request came, is shown only in part.
  assert.ok(shown.filter(Boolean).length >= 3, shown.join());
});

pageTest(
  "a page that cannot hold everything says so, and keeps its totals and its findings",
  async (page) => {
    const chosen = Math.round(report.window_ns * 0.6);
    hookline("view", TRACE, "-o", "small.html", "--max-size", "2M", "--around", `${chosen}ns`);
    assert.ok(statSync("small.html").size <= 2 ** 21);
    await open(page, "small.html");
    assert.match(
      (await page.getByRole("note").allInnerTexts()).join(),
      /of the timeline is summarised/,
    );
    assert.ok(await pixelsOf(page, "syscall"));
    assert.deepEqual(await totalRange(page, 0, report.window_ns), statesOf(report.total));
    const isEstimate = async (from) => {
      await totalRange(page, from, from + 2000);
      return (await page.locator(".panel-head").innerText()).includes("Estimated");
    };
    for (const from of [
      chosen,
      ...ask("why", TRACE).findings.map(({ evidence }) => evidence.worst_start_ns),
    ]) {
      const { total } = ask("report", TRACE, "--from", `${from}ns`, "--to", `${from + 2000}ns`);
      assert.deepEqual(await totalRange(page, from, from + 2000), statesOf(total));
      assert.ok(!(await isEstimate(from)));
    }
    let estimates = 0;
    for (let part = 0.05; part < 1 && !estimates; part += 0.07)
      estimates += await isEstimate(Math.round(report.window_ns * part));
    assert.ok(estimates);
    await page.getByRole("button", { name: "Full detail" }).first().click();
    await address(page, "from");
  },
);

pageTest("on a summarised page, Enter goes on and the slowest requests are there", async (page) => {
  hookline("view", TRACE, "-o", "least.html", "--max-size", "1M");
  await open(page, "least.html");
  await search(page, "read");
  const position = page.getByRole("status", { name: "Position" });
  for (let step = 0, last = ""; step < 4; step++) {
    await page.keyboard.press("Enter");
    await position.getByText(new RegExp(`^(?!${last}$).`)).waitFor();
    last = await position.innerText();
  }
  await showTab(page, "Requests");
  const [{ latency }] = ask("requests", TRACE).endpoints;
  assert.equal((await columnOf(region(page, "Slowest requests"), "time"))[0], latency.max_ns);
});
