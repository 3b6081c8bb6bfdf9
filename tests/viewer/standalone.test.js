// The pages that are not the viewer's: SVG flame graphs, and prog's annotated code.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { hookline, isInView, LAPTOP, pageTest } from "./support.js";

pageTest(
  "a deep flame graph takes the window's width, and scrolls",
  async (page) => {
    const deep = "import time\ndef f(n): f(n - 1) if n else time.sleep(0.05)\nf(70)";
    hookline(
      "offcputime",
      "--format",
      "svg",
      "-o",
      "deep.svg",
      "--",
      "/usr/bin/python3",
      "-Ic",
      deep,
    );
    await page.goto(String(pathToFileURL("deep.svg")));
    const root = page.locator(".frame rect").first();
    const { width, height } = await root.boundingBox();
    assert.ok(width > 1200 && height >= 16, `${width} by ${height}`);
    assert.ok((await page.evaluate(() => scrollY)) > 200);
    for (const part of [root, page.locator("#search"), page.locator("#status")])
      assert.ok(await isInView(part));
  },
  LAPTOP,
);

/** The least contrast of the annotated lines' text, as WCAG defines it, at a heat or their own. */
function leastContrast(heatAlpha) {
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (...layers) => {
    for (context.fillStyle of layers) context.fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...context.getImageData(0, 0, 1, 1).data].map(
      (value) => ((value / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  document.body.style.background = "Canvas";
  const paper = getComputedStyle(document.body).backgroundColor;
  const contrasts = [...document.querySelectorAll("a")].map((line) => {
    const { color, backgroundColor } = getComputedStyle(line);
    const isHeated = heatAlpha && line.hasAttribute("style");
    const fill = isHeated ? backgroundColor.replace(/[\d.]+\)/, `${heatAlpha})`) : backgroundColor;
    const [dark, light] = [luminance(color), luminance(paper, fill)].sort((a, b) => a - b);
    return (light + 0.05) / (dark + 0.05);
  });
  return Math.min(...contrasts);
}

pageTest("annotated code can be read at every heat, in both themes", async (page) => {
  hookline("prog", "annotate", "-i", "planted.prof", "-o", "planted.html");
  await page.goto(String(pathToFileURL("planted.html")));
  assert.ok(await page.locator("a.source[style]").count());
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    for (const alpha of [0, 0.2, 0.4, 0.6]) {
      const contrast = await page.evaluate(leastContrast, alpha);
      assert.ok(contrast >= 4.5, `${contrast} in ${colorScheme} at ${alpha}`);
    }
  }
});
