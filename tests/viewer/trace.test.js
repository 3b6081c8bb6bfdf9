// The page of tests/workloads/bakery.c, whose fifth thread has markup for a name.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { settle } from "./browser.js";
import {
  address,
  ask,
  columnOf,
  figures,
  hookline,
  isInView,
  LAPTOP,
  open,
  openTab,
  pageTest,
  pixelsOf,
  pointAt,
  region,
  search,
  showTab,
  statesOf,
  stepTo,
  sum,
  totalRange,
} from "./support.js";

const [TRACE, PAGE, MARKUP, ORDERS] = ["bakery.hlt", "bakery.html", "</script><b>", 120];
hookline("view", TRACE, "-o", PAGE);
const report = ask("report", TRACE);
const { findings } = ask("why", TRACE);
const lock = findings.find(({ kind }) => kind === "lock_contention");
const worstStart = lock.evidence.worst_start_ns;
const worstEnd = worstStart + lock.evidence.worst_duration_ns;
const reportOf = (from, to, ...more) =>
  ask("report", TRACE, "--from", `${from}ns`, "--to", `${to}ns`, ...more);

pageTest("it opens on why's findings, report's totals and a row for everything", async (page) => {
  await open(page, PAGE);
  const shown = await page.locator(".finding .summary").allTextContents();
  assert.deepEqual(
    shown.slice(0, findings.length),
    findings.map(({ summary }) => summary),
  );
  // The tail's follow. On a busy machine it has a cause of its own.
  const tail = ask("why", TRACE, "--tail").findings;
  const added = shown.slice(findings.length);
  for (const summary of added)
    assert.ok(
      tail.some((finding) => finding.summary === summary && finding.kind !== lock.kind),
      summary,
    );
  assert.deepEqual(await figures(region(page, "Where the time went")), statesOf(report.total));
  const names = (type) => page.locator(`.label.${type} .name`).allTextContents();
  assert.deepEqual((await names("thread")).sort(), report.threads.map(({ comm }) => comm).sort());
  assert.match((await names("cpu"))[0], /^CPU \d+$/);
  assert.deepEqual(await names("path"), ["of bakery"]);
  for (const colour of ["user", "syscall", "fault", "futex", "pipe", "sleep"])
    assert.ok(await pixelsOf(page, colour), `nothing is drawn as ${colour}`);
  await page.getByRole("button", { name: "more…" }).click();
  await settle(page);
  assert.equal(
    (await names("request")).filter((name) => /^(order|refund) #\d+$/.test(name)).length,
    20,
  );
});

pageTest("any range adds up to what report says of it", async (page) => {
  await open(page, PAGE);
  assert.deepEqual(await totalRange(page, 0, report.window_ns), statesOf(report.total));
  const calls = await figures(region(page, "Syscalls"));
  assert.deepEqual(
    calls,
    Object.fromEntries(report.syscalls.map(({ name, count }) => [name, count])),
  );
  assert.equal(calls.pwrite64, 4 * ORDERS);
  for (let length = 7; length < report.window_ns / 2; length *= 9) {
    const from = Math.round(report.window_ns * 0.37) + (length % 1000);
    assert.deepEqual(
      await totalRange(page, from, from + length),
      statesOf(reportOf(from, from + length).total),
    );
  }
});

pageTest("a drag selects a range, with its totals and its flame graph", async (page) => {
  await open(page, PAGE);
  await page.mouse.move(...(await pointAt(page, "worker-2", 0.3)));
  await page.mouse.down();
  await page.mouse.move(...(await pointAt(page, "worker-2", 0.5)));
  await address(page, "range");
  await page.mouse.move(...(await pointAt(page, "worker-2", 0.7)), { steps: 3 });
  await page.mouse.up();
  const [from, to] = (await address(page, "range")).range.split("-").map(Number);
  assert.ok(Math.abs((to - from) / report.window_ns - 0.4) < 0.01);
  const { total } = reportOf(from, to, "--comm", "worker-2");
  assert.deepEqual(await figures(region(page, "Time")), statesOf(total));
  await page.getByRole("button", { name: "Off CPU" }).click();
  assert.equal(
    await page.locator(".panel .flame canvas").getAttribute("data-value"),
    String(total.time_ns.blocked),
  );
});

pageTest("a finding leads to its worst moment, its stack and its waker", async (page) => {
  await open(page, PAGE);
  await page.getByRole("button", { name: "Lock contention" }).first().click();
  const { from, to } = await address(page, "from");
  assert.ok(from <= worstStart && to >= worstEnd && to - from < 4 * (worstEnd - worstStart));
  assert.match(await page.locator(".panel-head").innerText(), /blocked: futex/);
  assert.match(
    await region(page, "Details").innerText(),
    new RegExp(`Thread\\s.* ${lock.evidence.worst_tid}\\n`),
  );
  assert.match(await region(page, "Stack").innerText(), /reserve_stock|count_stock/);
  const waker = (await region(page, "Details").innerText()).match(/Woken by\s(.*)/)[1];
  await page.getByRole("button", { name: "Go to the waker" }).click();
  await settle(page);
  const details = await region(page, "Details").innerText();
  assert.ok(details.includes(`Thread\n${waker}\n`), details);
  assert.match(details, /futex\(/);
});

pageTest("the critical path is drawn once few enough steps are in view", async (page) => {
  // A step that stands for several short ones has no line.
  const [{ start_ns, duration_ns }] = ask("path", TRACE, "--min", 0)
    .steps.filter(({ merged }) => !merged)
    .sort((a, b) => b.duration_ns - a.duration_ns);
  await open(page, PAGE, `from=${start_ns}&to=${start_ns + duration_ns}`);
  assert.ok(await pixelsOf(page, "path"));
});

pageTest("a link that is followed while the address is due to be written wins", async (page) => {
  await open(page, PAGE);
  await page.evaluate(() => {
    // The page's timer comes due right behind this one, and so ahead of the hashchange event.
    setTimeout(() => (location.hash = "range=1000-2000"), 100);
    dispatchEvent(new KeyboardEvent("keydown", { key: "0" }));
    for (const began = performance.now(); performance.now() < began + 300;);
  });
  assert.equal((await address(page, "range")).range, "1000-2000");
});

pageTest("hovering and clicking describe a span, and a link comes back to it", async (page) => {
  await open(page, PAGE, `from=${worstStart}&to=${worstEnd}`);
  const point = await pointAt(page, String(lock.evidence.worst_tid), 0.5);
  const row = await page
    .locator(".label.thread", { hasText: String(lock.evidence.worst_tid) })
    .boundingBox();
  point[1] = row.y + row.height / 2;
  await page.mouse.move(...point);
  assert.match(
    await page.locator(".tooltip:visible").innerText(),
    /blocked: futex[^]*Woken by[^]*_stock/,
  );
  await page.mouse.click(...point);
  await address(page, "span");
  const details = await region(page, "Details").innerText();
  await page.reload();
  await settle(page);
  assert.equal(await region(page, "Details").innerText(), details);
});

pageTest(
  "the keys zoom to nanoseconds and back, move, and give help",
  async (page) => {
    await open(page, PAGE);
    await page.mouse.move(...(await pointAt(page, "worker-1", 0.25)));
    await page.keyboard.press("w");
    const zoomed = await address(page, "from");
    const anchor = Number(zoomed.from) + (zoomed.to - zoomed.from) / 4;
    assert.ok(
      zoomed.to - zoomed.from < report.window_ns &&
        Math.abs(anchor / report.window_ns - 0.25) < 0.002,
    );
    await page.keyboard.press("d");
    const moved = await address(page, `from=(?!${zoomed.from}&)`);
    assert.ok(Number(moved.from) > Number(zoomed.from));
    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -4000);
    await page.keyboard.up("Control");
    await page.getByText("10 ns in view").waitFor();
    await page.keyboard.press("s");
    await page.getByText("10 ns in view").waitFor({ state: "hidden" });
    await page.keyboard.press("0");
    await page.waitForURL(/#$/);
    await page.keyboard.press("?");
    assert.match(await page.getByRole("dialog").innerText(), /zoom in and out/);
  },
  { reducedMotion: "no-preference" },
);

pageTest("search highlights, totals and steps through its matches", async (page) => {
  await open(page, PAGE);
  const matches = page.getByRole("status", { name: "Matches" });
  await page.keyboard.press("/");
  await page.keyboard.type("pwrite");
  const total = await matches.getByText(`${4 * ORDERS} calls`).getAttribute("data-value");
  assert.equal(Number(total), report.syscalls.find(({ name }) => name === "pwrite64").total_ns);
  await settle(page);
  assert.ok((await pixelsOf(page, "match")) > 100 && !(await pixelsOf(page, "user")));
  // Calls can overlap, and each stop is its call's longest span. So only the calls are in order.
  const firstTwo = "SELECT * FROM syscalls WHERE name = 'pwrite64' ORDER BY start_ns LIMIT 2";
  const { rows } = ask("query", TRACE, firstTwo);
  for (const index of [0, 1]) {
    await stepTo(page, `${index + 1} of ${4 * ORDERS}`);
    const offsetNs = parseInt((await address(page, "span")).span) - rows[index].start_ns;
    assert.ok(offsetNs >= 0 && offsetNs < rows[index].duration_ns);
    assert.match(await region(page, "Details").innerText(), /pwrite64\(fd 3\) = 262144/);
  }
  for (const [text, expected] of [
    ["refund", `${ORDERS / 4} requests`],
    ["journal", `${ORDERS} marks`],
    ["reserve_stock", /\d waits/],
    ["(nothing[", "no matches"],
  ]) {
    await page.getByRole("searchbox").fill(text);
    await matches.getByText(expected).waitFor();
  }
});

pageTest("a search counts one thing, and offers the others", async (page) => {
  await open(page, PAGE);
  const sleeps = report.syscalls.find(({ name }) => name === "clock_nanosleep");
  await search(page, "lock");
  await page.getByRole("combobox").selectOption("syscall:clock_nanosleep");
  const matches = page.getByRole("status", { name: "Matches" });
  const total = await matches.getByText(`${sleeps.count} calls`).getAttribute("data-value");
  assert.equal(Number(total), sleeps.total_ns);
  await address(page, "match");
  await page.reload();
  await matches.getByText(`${sleeps.count} calls`).waitFor();

  const faults = await search(page, "page faults");
  assert.equal(faults.ns, report.total.time_ns.fault);
  assert.equal(parseInt(faults.text.replace(",", "")), report.total.faults);
});

pageTest(
  "a syscall's row shows its histogram, and highlights it alone",
  async (page) => {
    await open(page, PAGE, "tab=syscalls");
    const rows = region(page, "Syscalls").locator("tbody tr");
    assert.ok((await columnOf(region(page, "Syscalls"), "syscall")).includes("pread64"));
    await rows.last().click();
    assert.ok(await isInView(page.locator(".histogram")));
    await rows.filter({ has: page.getByText("read", { exact: true }) }).click();
    assert.ok(await isInView(region(page, "Syscall: read")));
    await page.getByRole("button", { name: "Highlight it" }).click();
    const { count, total_ns } = report.syscalls.find(({ name }) => name === "read");
    const total = page.getByRole("status", { name: "Matches" }).getByText(`${count} calls`);
    assert.equal(Number(await total.getAttribute("data-value")), total_ns);
    await stepTo(page, `1 of ${count}`);
  },
  LAPTOP,
);

pageTest("Enter stops once at each call, whatever was clicked before", async (page) => {
  await open(page, PAGE, "q=clock_nanosleep");
  const { count } = report.syscalls.find(({ name }) => name === "clock_nanosleep");
  await page.getByRole("button", { name: "Light or dark" }).click();
  const theme = () => page.locator("html").getAttribute("data-theme");
  const chosen = await theme();
  for (const position of [1, 2, 3]) await stepTo(page, `${position} of ${count}`);
  assert.equal(await theme(), chosen);
  assert.match(await region(page, "Details").innerText(), /clock_nanosleep\(/);
  for (const position of [2, 1, count])
    await stepTo(page, `${position} of ${count}`, "Shift+Enter");
});

pageTest("Enter stays in the flame graphs, and Back and reload keep the place", async (page) => {
  await open(page, PAGE);
  const cpus = page.getByRole("button", { name: "CPUs" });
  const wasOpen = await cpus.getAttribute("aria-expanded");
  await cpus.click();
  await showTab(page, "Flame graphs");
  await search(page, "take_orders");
  await page.keyboard.press("Enter");
  const zoomed = page.locator(".sheet canvas[data-focus=take_orders]");
  await zoomed.waitFor();
  assert.equal(await openTab(page), "Flame graphs");
  await page.getByRole("button", { name: "Lock contention" }).first().click();
  await address(page, "(span|range)");
  await page.reload();
  await settle(page);
  assert.notEqual(await cpus.getAttribute("aria-expanded"), wasOpen);
  await page.evaluate(() => history.back());
  await zoomed.waitFor();
  await page.evaluate(() => history.back());
  await page.getByRole("tab", { name: "Timeline", selected: true }).waitFor();
  assert.deepEqual(await address(page, "rows.folds"), { "rows.folds": "0" });
});

pageTest("a stack opens at the application's frame", async (page) => {
  await open(page, PAGE);
  await page.getByRole("button", { name: "Lock contention" }).first().click();
  const frames = region(page, "Stack").locator("li:visible");
  assert.match(await frames.first().innerText(), /^(reserve|count)_stock/);
  await region(page, "Stack").locator("summary").click();
  assert.match(await frames.first().getAttribute("class"), /kernel/);
});

pageTest("after a loss, a thread's states still add up to its life", async (page) => {
  hookline("view", "lossy.hlt", "-o", "lossy.html");
  await open(page, "lossy.html", "tab=threads");
  const names = ["user", "syscall", "fault", "irq", "runqueue", "blocked", "unknown"];
  const column = async (name) => sum(await columnOf(region(page, "Threads"), name));
  assert.ok((await column("unknown")) > 0);
  assert.equal(sum(await Promise.all(names.map(column))), await column("lifetime"));
});

pageTest("a light trace's page says what it does not know", async (page) => {
  hookline(
    "view",
    "--light",
    "-o",
    "light.html",
    "--",
    "sh",
    "-c",
    "head -c 300M /dev/zero >/dev/null; sleep 0.05",
  );
  await open(page, "light.html");
  assert.match(await region(page, "Where the time went").innerText(), /are estimates/);
  assert.ok((await pixelsOf(page, "user")) && !(await pixelsOf(page, "syscall")));
  assert.doesNotMatch(await region(page, "Syscalls").innerText(), /×/);
});

pageTest("the tabs hold the tools' results, and their tables sort", async (page) => {
  await open(page, PAGE);
  await showTab(page, "Flame graphs");
  const graphed = async (name) =>
    Number(await region(page, name).locator("canvas").getAttribute("data-value"));
  assert.equal(await graphed("Off CPU"), report.total.time_ns.blocked);
  assert.equal(
    await graphed("On CPU"),
    sum(ask("profile", "-i", TRACE).stacks.map(({ total_ns }) => total_ns)),
  );
  await showTab(page, "Latency");
  assert.equal(await graphed("Latency over time"), ORDERS);
  assert.match(await region(page, "Requests").innerText(), new RegExp(`count ${ORDERS}\\b`));
  await showTab(page, "Syscalls");
  const table = region(page, "Syscalls");
  const counts = ask("syscall-latency", "-i", TRACE, "--min", 0)
    .syscalls.map(({ latency }) => latency.count)
    .sort((a, b) => b - a);
  await table.getByRole("button", { name: "calls" }).click();
  assert.deepEqual(await columnOf(table, "calls"), counts);
  await table.getByRole("button", { name: "calls" }).click();
  assert.deepEqual(await columnOf(table, "calls"), counts.reverse());
});

pageTest("a thread named </script><b> stays text", async (page) => {
  await open(page, PAGE, `q=${encodeURIComponent(MARKUP)}`);
  assert.ok((await page.locator(".label.thread .name").allTextContents()).includes(MARKUP));
  assert.ok((await page.title()).includes(MARKUP));
  assert.deepEqual(await page.getByRole("option").allTextContents(), [
    `${MARKUP} (thread)`,
    `${MARKUP} (mark)`,
  ]);
  await showTab(page, "Threads");
  assert.ok((await columnOf(region(page, "Threads"), "thread")).includes(MARKUP));
  assert.ok(!readFileSync(PAGE).includes(MARKUP));
});

pageTest(
  "it follows the system's dark theme until T is pressed",
  async (page) => {
    await open(page, PAGE);
    const brightness = () =>
      page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
    assert.ok((await brightness()) < 50 && (await pixelsOf(page, "futex")));
    await page.keyboard.press("t");
    await settle(page);
    assert.ok((await brightness()) > 200 && (await pixelsOf(page, "futex")));
  },
  { colorScheme: "dark" },
);

pageTest("filters choose what the page holds", async (page) => {
  const filters = ["--from", `${worstStart}ns`, "--to", `${worstEnd}ns`, "--comm", "worker-*"];
  hookline("view", TRACE, "-o", "part.html", ...filters);
  await open(page, "part.html");
  assert.equal(await page.locator(".label.thread").count(), 3);
  assert.deepEqual(
    await totalRange(page, 0, report.window_ns),
    statesOf(ask("report", TRACE, ...filters).total),
  );
});

pageTest("a filter that matches nothing leaves a page that names the threads", async (page) => {
  hookline("view", TRACE, "-o", "empty.html", "--comm", "nobody");
  await open(page, "empty.html");
  assert.match(await page.getByRole("note").innerText(), /no thread matches.*worker-1/);
  for (const name of ["Flame graphs", "Syscalls", "Threads", "Connections"])
    await showTab(page, name);
});

pageTest("a page that was cut short says so", async (page, complaints) => {
  const whole = readFileSync(PAGE);
  writeFileSync("cut.html", whole.subarray(0, whole.lastIndexOf("--><!--", whole.length - 30_000)));
  await page.goto(`file://${process.cwd()}/cut.html#from=${worstStart}&to=${worstStart + 1000}`);
  assert.match(await page.getByRole("alert").innerText(), /cannot be shown in full/);
  await page.goto("about:blank");
  assert.ok(complaints.splice(0).every((text) => /its end is missing|damaged/.test(text)));
});

pageTest("figures are shown in the units that their columns declare", async (page) => {
  await open(page, PAGE);
  const evidence = await page.locator(".finding details").first().textContent();
  assert.match(evidence, /worst start\d+\.\d{3}\s\d{3} s/);
  assert.match(evidence, /worst duration[\d.]+ [mµ]?s/);
  assert.doesNotMatch(evidence, /units/);
  await showTab(page, "Threads");
  const cells = region(page, "Threads").locator("tbody tr").last().locator("td");
  const [, pid, , , lifetime, user] = await cells.allTextContents();
  assert.equal(pid, String(report.threads[0].pid));
  for (const time of [lifetime, user]) assert.match(time, /^[\d.]+ [mµn]?s$/);
  await showTab(page, "Syscalls");
  const row = region(page, "Syscalls").locator("tbody tr").nth(1).locator("td");
  const [, calls, , total] = await row.allTextContents();
  assert.match(calls, /^\d{1,3}(,\d{3})*$/);
  assert.match(total, /^[\d.]+ [mµn]?s$/);
});

pageTest("a script's page has each process's arguments, without their secrets", async (page) => {
  const script = "sh -c 'sleep 0.2; :' cc slow.c --token=sesame; /bin/true";
  hookline("view", "-o", "script.html", "--", "sh", "-c", script);
  await open(page, "script.html");
  assert.equal(await page.locator(".label.thread[title$='sleep 0.2']").count(), 1);
  await showTab(page, "Threads");
  const commands = await columnOf(region(page, "Commands on the path"), "command");
  assert.ok(commands.includes("sleep 0.2"));
  assert.ok(commands.includes("sh -c 'sleep 0.2; :' cc slow.c --token=***"), commands.join());
});
