// Opens a page in Chromium, zooms and pans through it, and prints the times as JSON.
//
//   node bench/viewer.js PAGE
import { pathToFileURL } from "node:url";
import { launch, settle } from "../tests/viewer/browser.js";

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
page.on("pageerror", (error) => {
  throw error;
});
await page.goto(pathToFileURL(process.argv[2]).href);
await settle(page);
const canvas = page.getByRole("img", { name: "Timeline" });

/** In the page: one wheel step in each frame. Reading a pixel back forces the painting too. */
async function travel(node) {
  const box = node.getBoundingClientRect();
  const place = { clientX: box.x + box.width * 0.45, clientY: box.y + 50, bubbles: true };
  const steps = [
    ...Array(80).fill({ ctrlKey: true, deltaY: -30 }),
    ...Array(20).fill({ deltaX: 100 }),
    ...Array(40).fill({ ctrlKey: true, deltaY: 30 }),
    ...Array(20).fill({ deltaX: -100 }),
    ...Array(40).fill({ ctrlKey: true, deltaY: 30 }),
  ];
  const schedule = window.requestAnimationFrame.bind(window);
  const times = [];
  window.requestAnimationFrame = (draw) =>
    schedule((now) => {
      const began = performance.now();
      draw(now);
      node.getContext("2d").getImageData(0, 0, 1, 1);
      times.push(performance.now() - began);
    });
  for (const step of steps) {
    node.dispatchEvent(new WheelEvent("wheel", { ...place, ...step }));
    await new Promise(schedule);
  }
  return times;
}

const firstPictureMs = await page.evaluate(
  () => performance.getEntriesByName("first picture")[0].startTime,
);
console.log(JSON.stringify({ firstPictureMs, frameMs: await canvas.evaluate(travel) }));
await browser.close();
