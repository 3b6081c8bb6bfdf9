// Starts the system's Chromium, or its Firefox if VIEWER_BROWSER says so.
import { existsSync } from "node:fs";
import { join } from "node:path";
import playwright from "playwright-core";

const isFirefox = process.env.VIEWER_BROWSER === "firefox";

/** The program that the variable names, or else the first of these on the PATH. */
function find(variable, ...names) {
  const onPath = (process.env.PATH ?? "")
    .split(":")
    .flatMap((folder) => names.map((name) => join(folder, name)));
  const path = process.env[variable] ?? onPath.find((other) => existsSync(other));
  if (!path) throw new Error(`no ${names[0]}: install it, or set ${variable} to its path`);
  return path;
}

export function launch() {
  // Playwright's `firefox` needs a patched build. A stock one speaks WebDriver BiDi.
  if (isFirefox)
    return playwright._bidiFirefox.launch({
      executablePath: find("FIREFOX", "firefox-esr", "firefox"),
      firefoxUserPrefs: {
        // BiDi cannot emulate these for one page, so all of them are dark and still.
        "layout.css.prefers-color-scheme.content-override": 0,
        "ui.prefersReducedMotion": 1,
        "network.dns.disabled": true,
      },
    });
  return playwright.chromium.launch({
    executablePath: find("CHROMIUM", "chromium", "chromium-browser"),
    args: ["--disable-gpu", "--disable-quic"],
  });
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
