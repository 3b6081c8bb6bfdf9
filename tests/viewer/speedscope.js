// Opens files in speedscope, and prints the totals that it holds: {file: {profile: [total, unit]}}.
import { readFileSync } from "node:fs";
import { launch } from "./browser.js";

const app = new URL("../../node_modules/speedscope/dist/release/index.html", import.meta.url);
const browser = await launch();
/** @type {Record<string, Record<string, [number, string]>>} */
const totals = {};
for (const file of process.argv.slice(2)) {
  const page = await browser.newPage({ viewport: { width: 640, height: 400 } });
  await page.goto(app.href);
  await page.setInputFiles("#file", file);
  const saving = page.waitForEvent("download");
  await page.getByText("Export").click();
  const saved = JSON.parse(readFileSync(await (await saving).path(), "utf8"));
  totals[file] = {};
  for (const { name, startValue, endValue, unit } of saved.profiles) {
    totals[file][name] = [endValue - startValue, unit];
  }
  await page.close();
}
await browser.close();
console.log(JSON.stringify(totals));
