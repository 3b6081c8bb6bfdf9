// Flame graphs, with the root on top. A click zooms to a frame.
import { drawFitted, element, fields, pointIn, prepareCanvas } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { blend, colour, inkOn, theme } from "#viewer/palette.js";
import { hideTooltip, showTooltip } from "#viewer/tooltip.js";

/** @import { Child } from "#viewer/dom.js" */
/** @import { Session } from "#viewer/session.js" */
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
  /** @type {number | undefined} */
  #id;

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
   * The wanted ones among it and its callees.
   * @param {(node: FlameNode) => boolean} isWanted those beneath a wanted one are left out
   * @returns {FlameNode[]}
   */
  outermost(isWanted) {
    if (isWanted(this)) return [this];
    return [...this.children.values()].flatMap((child) => child.outermost(isWanted));
  }

  /** @returns {number} a hash of the names from the root to it */
  get id() {
    const mix = (/** @type {number} */ sum, /** @type {string} */ letter) =>
      Math.imul(sum ^ letter.charCodeAt(0), 16777619) >>> 0;
    return (this.#id ??= [...this.name, ";"].reduce(mix, this.parent?.id ?? 1));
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
  #isExact = false;
  /** @type {FlameNode[]} the outermost that match, widest first */
  found = [];
  /** @type {(() => void) | undefined} */
  #onZoom;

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
    this.#canvas.onclick = (event) => this.zoom(this.#nodeAt(event) ?? root);
  }

  /** @param {FlameNode} node */
  zoom(node) {
    this.focus = node;
    this.#canvas.dataset.focus = node.name;
    this.#onZoom?.();
    this.draw();
  }

  /**
   * Zooms as the session's note says, and keeps that up to date.
   * @param {Session} session
   * @param {string} name of the note
   */
  keepZoom(session, name) {
    const id = session.notes.get(name);
    const [noted = this.root] = id ? this.root.outermost((node) => String(node.id) === id) : [];
    this.#onZoom = () => session.note(name, this.focus === this.root ? "" : String(this.focus.id));
    this.zoom(noted);
  }

  /** Scrolls the page to the frame that it is zoomed to. */
  reveal() {
    const style = `position: absolute; height: ${3 * ROW_HEIGHT}px; top: ${this.#canvas.offsetTop + this.focus.depth * ROW_HEIGHT}px`;
    const place = this.node.appendChild(element("div", { style }));
    place.scrollIntoView({ block: "center" });
    place.remove();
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
    if (!this.#text || !node.depth) return false;
    const name = node.name.toLowerCase();
    return this.#isExact ? name === this.#text : name.includes(this.#text);
  }

  /**
   * Marks and totals the frames of that name, or else those whose names contain the text.
   * @param {string} text
   */
  mark(text) {
    this.#text = text.trim().toLowerCase();
    const { weight } = this.style;
    for (this.#isExact of [true, false]) {
      this.found = this.#text ? this.root.outermost((node) => this.#matches(node)) : [];
      if (this.found.length) break;
    }
    this.found.sort((left, right) => weight(right) - weight(left));
    const ns = this.found.reduce((sum, node) => sum + weight(node), 0);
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
