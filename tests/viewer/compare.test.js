// The comparison of tests/workloads/bakery.c with a run that also calls polish().
import assert from "node:assert/strict";
import { ask, columnOf, hookline, open, pageTest, region } from "./support.js";

const SIDES = ["bakery.hlt", "slow.hlt"];
hookline("compare", ...SIDES, "--format", "html", "-o", "changes.html");

pageTest(
  "it shows both sides, and the new function in a differential flame graph",
  async (page) => {
    await open(page, "changes.html");
    const { before, after } = ask("compare", ...SIDES).changes.find(
      ({ metric }) => metric === "cpu_ns",
    );
    const tile = page.locator(".tile[data-key=cpu_ns]");
    const shown = await tile
      .locator("[data-value]")
      .evaluateAll((all) => all.map((node) => Number(node.dataset.value)));
    assert.deepEqual(shown, [before, after]);
    assert.match(await tile.innerText(), /worse/);
    assert.ok(
      (await columnOf(region(page, "CPU time by thread"), "name")).includes("</script><b>"),
    );

    const graph = region(page, "On CPU");
    await page.getByRole("searchbox").fill("polish");
    await graph.getByRole("button", { name: "After" }).click();
    assert.match(await graph.innerText(), /In matching frames: [12]\.\d\d ms/);
    await graph.getByRole("button", { name: "Before" }).click();
    assert.doesNotMatch(await graph.innerText(), /In matching frames/);
  },
);

pageTest("it lists the changes that the text does, with their whole names", async (page) => {
  await open(page, "changes.html");
  const text = String(hookline("compare", ...SIDES));
  const [title, count] = text.match(/(\d+) significant changes?/);
  const changes = region(page, title);
  while (await changes.locator(".link").isVisible()) await changes.locator(".link").click();
  assert.equal(await changes.locator(".badge.worse, .badge.better").count(), Number(count));
  assert.ok(await changes.locator("td[title*='polish < fill_orders']").count());
});

pageTest("it has the large differences that may be noise", async (page) => {
  const record = (name, script) => hookline("record", "-o", name, "--", "sh", "-c", script);
  record("brief.hlt", "sleep 0.02");
  record("stalled.hlt", "sleep 0.3");
  const sides = ["--before", "brief.hlt", "brief.hlt", "--after", "brief.hlt", "stalled.hlt"];
  hookline("compare", ...sides, "--format", "html", "-o", "stall.html");
  const [, lines] = String(hookline("compare", ...sides)).split("Large differences");
  await open(page, "stall.html");
  assert.deepEqual(
    await columnOf(region(page, "Large differences that may be noise"), "name"),
    [...lines.matchAll(/_ns\.(.*)/g)].map(([, name]) => name),
  );
});
