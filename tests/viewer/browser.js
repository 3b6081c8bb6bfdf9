// Starts the system's Chromium, or the browser that CHROMIUM names.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";

export function launch() {
  const onPath = (process.env.PATH ?? "")
    .split(":")
    .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error("no Chromium: install it, or set CHROMIUM to its path");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Waits until the page has nothing more to show. */
export async function settle(page) {
  await page.evaluate(async () => {
    const frame = () => new Promise((resume) => requestAnimationFrame(resume));
    const isBusy = () =>
      !document.querySelector("header, [role=alert]") ||
      [...document.querySelectorAll("[aria-busy=true]")].some((node) => node.offsetParent);
    for (let calm = 0; calm < 2; calm = isBusy() ? 0 : calm + 1) await frame();
  });
}
