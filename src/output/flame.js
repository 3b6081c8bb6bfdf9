// Zoom, search and scrolling for the flame graphs of flame.c, which embeds this file.
"use strict";
const MARGIN = 10,
  SPAN = 1180,
  GLYPH = 7,
  EPSILON = 1e-8;

const nodes = /** @type {NodeListOf<SVGElement>} */ (document.querySelectorAll(".frame"));
/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * left and part are fractions of the whole graph.
 * @typedef {{node: SVGElement, name: string, left: number, part: number}} Frame
 * @type {Frame[]}
 */
const boxes = Array.from(nodes, (node) => ({
  node,
  name: node.dataset.name ?? "",
  left: Number(node.dataset.left),
  part: Number(node.dataset.part),
}));
const statusLine = byId("status");

/** @param {Frame} focus */
function zoom(focus) {
  for (const { node, name, left, part } of boxes) {
    const from = Math.max(left, focus.left);
    const to = Math.min(left + part, focus.left + focus.part);
    node.style.display = to - from > EPSILON ? "" : "none";
    if (node.style.display) continue;
    const [, rect, text] = node.children;
    const x = MARGIN + ((from - focus.left) / focus.part) * SPAN;
    const width = ((to - from) / focus.part) * SPAN;
    const room = Math.floor((width - 6) / GLYPH);
    rect.setAttribute("x", String(x));
    rect.setAttribute("width", String(width));
    text.setAttribute("x", String(x + 3));
    text.textContent = name.length <= room ? name : room < 3 ? "" : name.slice(0, room - 2) + "..";
  }
}

/** Marks the frames whose names contain the text. @param {string} text */
function mark(text) {
  let covered = 0,
    end = 0;
  for (const { node, name, left, part } of boxes) {
    const matches = text !== "" && name.toLowerCase().includes(text.toLowerCase());
    node.classList.toggle("match", matches);
    // A caller comes before its callees, so a nested match is not counted twice.
    if (matches && left >= end - EPSILON) {
      covered += part;
      end = left + part;
    }
  }
  statusLine.textContent = text && `${text}: ${(100 * covered).toFixed(2)}% of all`;
}

/** @returns {void} */
function search() {
  mark(prompt("Find frames whose names contain:") ?? "");
}

/** @returns {void} */
function reset() {
  mark("");
  if (boxes.length) zoom(boxes[0]);
}

const graph = /** @type {SVGSVGElement} */ (document.querySelector("svg"));
const whole = graph.viewBox.baseVal;

/** Keeps the header and the footer in view. @returns {void} */
function pin() {
  const { top, bottom, width } = graph.getBoundingClientRect();
  const scale = whole.width / width;
  byId("header").setAttribute("transform", `translate(0 ${Math.max(0, -top) * scale})`);
  const below = Math.max(0, bottom - innerHeight);
  byId("footer").setAttribute("transform", `translate(0 ${-below * scale})`);
}

/** It takes the window's width, and scrolls if it is then too tall. @returns {void} */
function fit() {
  graph.setAttribute("width", "100%");
  const { width } = graph.getBoundingClientRect();
  graph.setAttribute("height", String((whole.height * width) / whole.width));
  pin();
}

addEventListener("scroll", pin);
addEventListener("resize", fit);
addEventListener("load", () => {
  fit();
  // The root is at the bottom.
  scrollTo(0, graph.getBoundingClientRect().height);
});
for (const box of boxes) {
  box.node.onclick = () => zoom(box);
  box.node.onmouseover = () => (statusLine.textContent = box.node.children[0].textContent);
}
byId("search").onclick = search;
byId("reset").onclick = reset;
addEventListener("keydown", (event) => {
  if (event.key === "Escape") reset();
  if (event.key !== "/") return;
  event.preventDefault();
  search();
});
