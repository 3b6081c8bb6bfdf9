// What the browser tests share. tests/kernel/view/test_view.py runs them in a folder of traces.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch, settle } from "./browser.js";

const browser = await launch();
after(() => browser.close());

export const LAPTOP = { viewport: { width: 1280, height: 800 } };

export const hookline = (...words) =>
  execFileSync(process.env.HOOKLINE, words.map(String), { stdio: "pipe", maxBuffer: Infinity });

export const ask = (...words) => JSON.parse(hookline(...words, "--json"));

export async function open(page, file, hash = "") {
  await page.goto("about:blank");
  await page.goto(`${pathToFileURL(file)}#${hash}`);
  await settle(page);
}

/** A test that also fails if the page logs anything or asks the network for anything. */
export function pageTest(name, body, options = {}) {
  test(name, async () => {
    const viewport = { width: 1400, height: 1000 };
    const page = await browser.newPage({ viewport, reducedMotion: "reduce", ...options });
    const complaints = [];
    page.setDefaultTimeout(20_000);
    page.on("console", (message) => complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(error.stack));
    page.on("request", (request) => {
      const isOwn = request.isNavigationRequest() || request.url().startsWith("data:");
      if (!isOwn) complaints.push(`asked for ${request.url()}`);
    });
    try {
      await body(page, complaints);
    } finally {
      await page.close();
      assert.deepEqual(complaints, []);
    }
  });
}

/** The exact figures in a list, by their rows' keys. */
export async function figures(list, column = 0) {
  const entries = await list
    .locator("tr[data-key]")
    .evaluateAll(
      (rows, index) =>
        rows.map((row) => [
          row.dataset.key,
          Number(row.querySelectorAll("[data-value]")[index].dataset.value),
        ]),
      column,
    );
  return Object.fromEntries(entries);
}

/** The same from one of report's accounts. */
export function statesOf({ time_ns, blocked_ns }) {
  const entries = Object.entries({ ...time_ns, blocked: 0, ...blocked_ns });
  return Object.fromEntries(entries.filter(([, ns]) => ns));
}

export const region = (page, name) => page.getByRole("region", { name, exact: true });

/** The fields of the URL, once it is up to date and has the given one. */
export async function address(page, field) {
  await settle(page);
  // Timers fire in order, so this one outlasts address.js's however slow the machine is.
  await page.evaluate(() => new Promise((resume) => setTimeout(resume, 200)));
  await page.waitForURL(new RegExp(`[#&]${field}`));
  return Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));
}

/** Selects a range through the URL, and gives its time by state. */
export async function totalRange(page, from, to) {
  await page.evaluate(async (hash) => {
    if (location.hash === hash) return;
    location.hash = hash;
    await new Promise((resume) => addEventListener("hashchange", resume, { once: true }));
  }, `#range=${from}-${to}`);
  await settle(page);
  return figures(region(page, "Time"));
}

/** A place on the screen in a row, as a part of the timeline's width. */
export async function pointAt(page, label, part) {
  const row = await page.locator(".label", { hasText: label }).first().boundingBox();
  const canvas = await page.getByRole("img", { name: "Timeline" }).boundingBox();
  return [canvas.x + canvas.width * part, row.y + row.height / 2];
}

/** How many of the timeline's pixels have one of style.css's colours. */
export function pixelsOf(page, name) {
  return page.getByRole("img", { name: "Timeline" }).evaluate((canvas, property) => {
    const hex = getComputedStyle(canvas).getPropertyValue(property).trim();
    const wanted = parseInt(`ff${hex.match(/\w\w/g).reverse().join("")}`, 16);
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    return new Uint32Array(data.buffer).filter((pixel) => pixel === wanted).length;
  }, `--${name}`);
}

export async function showTab(page, name) {
  await page.getByRole("tab", { name }).click();
  await page.locator(".sheet:visible .card").first().waitFor();
}

/** Types a search, and gives what the page says that it found. */
export async function search(page, text) {
  await page.getByRole("searchbox").fill(text);
  await settle(page);
  const picker = page.getByRole("combobox", { name: "What is meant" });
  const totals = page.getByRole("status", { name: "Matches" });
  return {
    subject: await picker.inputValue(),
    text: await totals.innerText(),
    ns: Number(await totals.locator("[data-value]").first().getAttribute("data-value")),
  };
}

/** Presses a key, and waits until the page says that it is at that match. */
export async function stepTo(page, position, key = "Enter") {
  await page.keyboard.press(key);
  await page
    .getByRole("status", { name: "Position" })
    .getByText(position, { exact: true })
    .waitFor();
  await settle(page);
}

/** Whether all of it is on the screen, and not scrolled out of its box. */
export const isInView = (locator) =>
  locator.evaluate(
    (node) =>
      new Promise((resolve) =>
        new IntersectionObserver(([entry]) => resolve(entry.intersectionRatio > 0.98)).observe(
          node,
        ),
      ),
  );

export const openTab = (page) => page.getByRole("tab", { selected: true }).innerText();

export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** A sortable table's column, as exact figures where it has them. */
export function columnOf(card, heading) {
  return card.locator("table").evaluate((table, name) => {
    const index = [...table.rows[0].cells].findIndex((cell) => cell.textContent === name);
    const cells = [...table.tBodies[0].rows].map((row) => row.cells[index]);
    return cells.map(({ dataset, textContent }) => (dataset.value ? +dataset.value : textContent));
  }, heading);
}

/** The exact figures in a list that has one in each row. */
export const timesIn = (list) =>
  list.locator("td[data-value]").evaluateAll((cells) => cells.map((cell) => +cell.dataset.value));
