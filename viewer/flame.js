// Flame graphs, with the root on top. A click zooms to a frame.
import { drawFitted, element, fields, pointIn, prepareCanvas } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { blend, colour, inkOn, theme } from "#viewer/palette.js";
import { hideTooltip, showTooltip } from "#viewer/tooltip.js";

/** @import { Child } from "#viewer/dom.js" */
/** @import { Stack } from "#viewer/types.js" */
/**
 * @typedef {object} Style
 * @property {(node: FlameNode) => number} weight
 * @property {(node: FlameNode) => string} fill
 * @property {(node: FlameNode, root: FlameNode) => [string, Child][]} facts
 */

const ROW_HEIGHT = 18;
const THINNEST = 0.5;
/** Browsers refuse a much taller canvas. */
const DEEPEST = 400;

export class FlameNode {
  /** @type {Map<string, FlameNode>} */
  children = new Map();
  /** Nanoseconds: one, or before and after. */
  values = [0, 0];

  /**
   * @param {string} name
   * @param {"thread" | "user" | "kernel"} type
   * @param {FlameNode} [parent]
   */
  constructor(name = "all", type = "thread", parent) {
    this.name = name;
    this.type = type;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /**
   * @param {Stack & {comm?: string}} site
   * @param {number[]} values
   */
  add({ comm, user, kernel }, values) {
    /** @type {FlameNode} */
    let node = this;
    const count = () => values.forEach((value, i) => (node.values[i] += value));
    /** @type {(names: string[], type: FlameNode["type"]) => void} */
    const descend = (names, type) => {
      for (const name of [...names].reverse()) {
        const child = node.children.get(name) ?? new FlameNode(name, type, node);
        node.children.set(name, child);
        node = child;
        count();
      }
    };
    count();
    descend(comm === undefined ? [] : [comm], "thread");
    descend(user, "user");
    descend(kernel, "kernel");
  }
}

/** @param {import("#viewer/totals.js").Site[]} sites */
export function treeOf(sites) {
  const root = new FlameNode();
  for (const site of sites) root.add(site, [site.total_ns]);
  return root;
}

/** The timeline's colours for user and kernel code, varied by name so that neighbours differ. @type {Style} */
const PLAIN = {
  weight: (node) => node.values[0],
  fill({ name, type }) {
    if (type === "thread" || name.startsWith("[")) return colour("stranger");
    const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 97, 7);
    return blend(
      colour(type === "user" ? "user" : "syscall"),
      colour("surface"),
      0.45 + (hash / 97) * 0.25,
    );
  },
  facts: ({ values: [ns] }, root) => [
    ["Time", `${format.duration(ns)}, ${format.share(ns / root.values[0])}`],
  ],
};

export class Flame {
  #canvas = element("canvas", { role: "img" });
  #matched = element("p", "muted");
  node = element("div", "flame", this.#matched, this.#canvas);
  /** @type {{node: FlameNode, left: number, width: number}[]} */
  #boxes = [];
  #text = "";

  /**
   * @param {FlameNode} root
   * @param {Style} style
   */
  constructor(root, style = PLAIN) {
    this.root = this.focus = root;
    this.style = style;
    this.#canvas.setAttribute(
      "aria-label",
      `Flame graph of ${format.duration(style.weight(root))}`,
    );
    this.#canvas.dataset.value = String(Math.round(style.weight(root)));
    const gone = new AbortController();
    theme.addEventListener("change", () => this.draw(), gone);
    const observer = new ResizeObserver(() => {
      if (this.node.isConnected) return requestAnimationFrame(() => this.draw());
      gone.abort();
      observer.disconnect();
    });
    observer.observe(this.node);
    this.#canvas.onpointerleave = hideTooltip;
    this.#canvas.onpointermove = (event) => {
      const node = this.#nodeAt(event);
      if (node)
        showTooltip(event, element("b", "", node.name), fields(this.style.facts(node, root)));
      else hideTooltip();
    };
    this.#canvas.onclick = (event) => {
      this.focus = this.#nodeAt(event) ?? root;
      this.draw();
    };
  }

  /** @param {MouseEvent} event */
  #nodeAt(event) {
    const { x, y } = pointIn(event, this.#canvas);
    const depth = Math.floor(y / ROW_HEIGHT);
    return this.#boxes.find(
      ({ node, left, width }) => node.depth === depth && x >= left && x < left + width,
    )?.node;
  }

  /** @param {FlameNode} node */
  #matches(node) {
    return this.#text !== "" && node.depth > 0 && node.name.toLowerCase().includes(this.#text);
  }

  /**
   * Marks the frames whose names contain the text, and totals them.
   * @param {string} text
   */
  mark(text) {
    this.#text = text.trim().toLowerCase();
    /** @type {(node: FlameNode) => number} */
    const covered = (node) =>
      this.#matches(node)
        ? this.style.weight(node)
        : [...node.children.values()].reduce((sum, child) => sum + covered(child), 0);
    const ns = this.#text ? covered(this.root) : 0;
    const part = format.share(ns / this.style.weight(this.root));
    this.#matched.textContent = ns ? `In matching frames: ${format.duration(ns)}, ${part}` : "";
    this.draw();
    return this;
  }

  /**
   * @param {FlameNode} node
   * @param {number} left
   * @param {number} scale
   */
  #place(node, left, scale) {
    const width = this.style.weight(node) * scale;
    if (!(width >= THINNEST) || node.depth > DEEPEST) return;
    this.#boxes.push({ node, left, width });
    const { weight } = this.style;
    for (const child of [...node.children.values()].sort((a, b) => weight(b) - weight(a))) {
      this.#place(child, left, scale);
      left += weight(child) * scale;
    }
  }

  draw() {
    const full = this.node.clientWidth;
    if (!full) return;
    this.#boxes = [];
    for (let node = this.focus.parent; node; node = node.parent)
      this.#boxes.push({ node, left: 0, width: full });
    this.#place(this.focus, 0, full / this.style.weight(this.focus));
    const depth = this.#boxes.reduce((most, { node }) => Math.max(most, node.depth), 0);
    const context = prepareCanvas(this.#canvas, full, (depth + 1) * ROW_HEIGHT);
    for (const { node, left, width } of this.#boxes) {
      const fill = this.#matches(node) ? colour("match") : this.style.fill(node);
      const top = node.depth * ROW_HEIGHT;
      context.globalAlpha = node.depth < this.focus.depth ? 0.5 : 1;
      context.fillStyle = fill;
      context.beginPath();
      context.roundRect(
        left,
        top,
        Math.max(width - 1, THINNEST),
        ROW_HEIGHT - 1,
        width > 6 ? 2 : 0,
      );
      context.fill();
      context.fillStyle = inkOn(fill);
      if (width > 24) drawFitted(context, node.name, left + 4, top + ROW_HEIGHT / 2, width - 8);
    }
  }
}
