// The page of tests/workloads/services/storefront.py and the Redis behind it.
import assert from "node:assert/strict";
import { settle } from "./browser.js";
import {
  address,
  ask,
  columnOf,
  hookline,
  isInView,
  LAPTOP,
  open,
  openTab,
  pageTest,
  region,
  search,
  stepTo,
  sum,
  timesIn,
} from "./support.js";

const [TRACE, PAGE] = ["shop.hlt", "shop.html"];
hookline("view", TRACE, "-o", PAGE);
const slowestOf = (name, count) =>
  ask("path", TRACE, "--slowest", count, "--endpoint", name).requests;

pageTest("a request that slept shows its wait, in a colour that has a key", async (page) => {
  await open(page, PAGE);
  assert.match((await search(page, "/nap")).text, /^4 requests/);
  await page.locator(".label.request", { hasText: "GET /nap" }).first().click();
  const [start, end] = (await address(page, "request")).request.split("-");
  const times = await timesIn(page.locator(".steps"));
  assert.equal(sum(times), end - start);
  assert.ok((await timesIn(page.locator(".steps tr", { hasText: "timer" })))[0] > 30e6);
  assert.match(await page.locator(".key .swatch").getAttribute("style"), /--unread/);
});

pageTest("search finds a function in which tasks wait, and no thread", async (page) => {
  await open(page, PAGE);
  assert.equal((await search(page, "handle")).subject, "function:handle");
  const part = page.getByRole("status", { name: "Matches" }).getByText(/^in \d+ requests/);
  assert.ok(Number(await part.getAttribute("data-value")) > 35e6);
  await page.keyboard.press("Enter");
  await address(page, "request");
  assert.match(await region(page, "Stack").innerText(), /\bhandle\b/);
});

pageTest("the title and the heat map are those of both tiers", async (page) => {
  await open(page, PAGE, "tab=latency");
  assert.match(await page.locator("h1").innerText(), /^(?=.*python)(?=.*redis).*, processes \d/);
  // The client made 208 requests. Redis's are parts of them.
  const map = page.getByRole("img", { name: "Heat map" });
  assert.equal(await map.getAttribute("data-value"), "208");
});

pageTest("the tail's findings are shown", async (page) => {
  await open(page, PAGE);
  const shown = await page.locator(".finding .summary").allTextContents();
  const plain = ask("why", TRACE).findings;
  const tail = ask("why", TRACE, "--tail").findings;
  assert.ok(tail.length);
  for (const { kind, summary } of tail)
    assert.ok(shown.includes(summary) || plain.some((other) => other.kind === kind), summary);
  assert.equal(await page.getByText("Nothing found").count(), 0);
});

pageTest(
  "the keyboard goes from an endpoint to its slowest request's tree",
  async (page) => {
    await open(page, PAGE, "tab=requests");
    const names = await columnOf(region(page, "Endpoints"), "endpoint");
    await region(page, "Endpoints").getByRole("button", { name: "total" }).focus();
    const downs = Array(names.indexOf("GET /cart")).fill("ArrowDown");
    for (const key of ["Tab", "Home", ...downs, "Enter"]) await page.keyboard.press(key);
    await region(page, "Slowest requests").getByText("GET /cart").waitFor();
    const slowest = slowestOf("GET /cart", 3).map(({ duration_ns }) => duration_ns);
    assert.deepEqual(await columnOf(region(page, "Slowest requests"), "time"), slowest);

    await region(page, "Slowest requests").locator("tbody tr").last().click();
    await settle(page);
    const tree = page.locator(".waterfall");
    assert.ok(await isInView(tree));
    const calls = async () =>
      (await columnOf(tree, "request")).map((name) => name.replace(/^\S+ /, ""));
    assert.deepEqual(await calls(), ["GET /cart", "6 × EXISTS", "EVAL"]);
    const [whole, , evalNs] = await columnOf(tree, "time");
    assert.equal(whole, slowest[2]);
    assert.ok((await columnOf(tree, "for its caller"))[2] >= evalNs);
    assert.ok(slowestOf("EVAL", 3).some(({ duration_ns }) => duration_ns === evalNs));
    await tree.getByText("6 × EXISTS").click();
    assert.equal((await calls()).filter((name) => name === "EXISTS").length, 6);
    await tree.getByText("EVAL").click();
    await region(page, "Its steps").getByText("EVAL").waitFor();
    assert.equal(sum(await timesIn(region(page, "Its steps"))), evalNs);

    // The address is written with the jump, because a later write would cancel Back.
    const jump = page.getByRole("button", { name: "Show it on the timeline" });
    const hash = await jump.evaluate(async (button) => {
      await button.click();
      return location.hash;
    });
    assert.match(hash, /[#&]request=/);
    await page.locator(".panel-head").getByText("EVAL").waitFor();
    await page.evaluate(() => history.back());
    await tree.waitFor();
    await address(page, "tab");
    await page.reload();
    assert.equal((await columnOf(tree, "time"))[0], whole);
    assert.equal(await openTab(page), "Requests");
  },
  LAPTOP,
);

pageTest(
  "search finds a thread that never ran, and a function in a thread's name",
  async (page) => {
    await open(page, PAGE);
    const row = page.locator(".label.thread", { hasText: "spare-39" });
    assert.equal(await row.count(), 0);
    assert.deepEqual(await search(page, "spare-39"), {
      subject: "thread:spare-39",
      text: "1 thread, on a CPU 0 ns",
      ns: 0,
    });
    assert.ok(await isInView(row));
    await stepTo(page, "1 of 1");
    await page.keyboard.press("0");
    const { subject, text } = await search(page, "restock");
    assert.equal(subject, "function:restock");
    assert.match(text, /^\d+ waits/);
    assert.ok(await isInView(page.locator(".label.thread", { hasText: "restocker" })));
  },
  LAPTOP,
);

pageTest("a call that is still running at the end has its cell", async (page) => {
  await open(page, PAGE, "tab=latency");
  await page.getByRole("button", { name: "Syscalls", exact: true }).click();
  const map = page.getByRole("img", { name: "Heat map" });
  const { width } = await map.boundingBox();
  // The spare threads wait all along, so their calls are the longest, and in the top right corner.
  const painted = await map.evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(canvas.width - 3, 2, 3, 1);
    return data.filter((value, i) => i % 4 === 3 && value).length;
  });
  assert.equal(painted, 3);
  await map.hover({ position: { x: width - 2, y: 4 } });
  assert.match(await page.getByRole("tooltip").innerText(), /^4\d took/);
});

pageTest("connections say how they ended, and names sort by their numbers", async (page) => {
  await open(page, PAGE, "tab=connections");
  const states = await columnOf(region(page, "Connections"), "state");
  assert.equal(states.filter((state) => state.startsWith("refused")).length, 1);
  assert.ok(states.includes("began earlier, still open"));
  await page.getByRole("tab", { name: "Threads" }).click();
  await region(page, "Threads").getByRole("button", { name: "thread" }).click();
  assert.deepEqual(
    (await columnOf(region(page, "Threads"), "thread")).filter((name) => name.startsWith("spare")),
    Array.from({ length: 40 }, (_, i) => `spare-${i + 1}`),
  );
});
