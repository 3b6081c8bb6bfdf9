// Latency over time. A click goes to the slowest one in a cell.
import { element, fields, pointIn, prepareCanvas } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { blend, colour, theme } from "#viewer/palette.js";
import { hideTooltip, showTooltip } from "#viewer/tooltip.js";
import { threadName } from "#viewer/trace.js";

/** @import { Session } from "#viewer/session.js" */
/**
 * @typedef {{column: number, row: number, count: number, start_ns: number, duration_ns: number, thread: number}} Cell
 * @typedef {{name: string, column_ns: number, cells: Cell[]}} Heat
 */

const HEIGHT = 300;
const LEFT = 56;
const BOTTOM = 22;
const FEWEST_ROWS = 16;
/** A lone outlier is small, so the pointer need only come this near. */
const REACH = 8;

/** @param {number} row as in src/view/heatmap.c */
const lowOf = (row) => 2 ** (row >> 1) * (row & 1 ? 1.5 : 1);

export class Heatmap {
  #canvas = element("canvas", { role: "img", "aria-label": "Heat map" });
  node = element("div", "heatmap", this.#canvas);
  /** @type {Heat} */
  #heat = { name: "", column_ns: 1, cells: [] };
  /** @type {{cell: Cell, x: number, y: number}[]} */
  #centres = [];

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    theme.addEventListener("change", () => this.#draw());
    new ResizeObserver(() => requestAnimationFrame(() => this.#draw())).observe(this.node);
    this.#canvas.onpointerleave = hideTooltip;
    this.#canvas.onpointermove = (event) => this.#hover(event);
    this.#canvas.onclick = (event) => this.#follow(this.#cellAt(event));
  }

  /** @param {Heat} heat */
  show(heat) {
    this.#heat = heat;
    this.#canvas.dataset.value = String(heat.cells.reduce((sum, cell) => sum + cell.count, 0));
    this.#draw();
  }

  /** @param {MouseEvent} event */
  #cellAt(event) {
    const point = pointIn(event, this.#canvas);
    let [nearest, least] = [/** @type {Cell | undefined} */ (undefined), REACH];
    for (const { cell, x, y } of this.#centres) {
      const distance = Math.hypot(x - point.x, y - point.y);
      if (distance <= least) [nearest, least] = [cell, distance];
    }
    return nearest;
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const cell = this.#cellAt(event);
    this.#canvas.style.cursor = cell ? "pointer" : "";
    if (!cell) return hideTooltip();
    const range = `${format.duration(lowOf(cell.row))} to ${format.duration(lowOf(cell.row + 1))}`;
    showTooltip(
      event,
      element("b", "", `${format.count(cell.count)} took ${range}`),
      fields([
        [
          "Slowest",
          `${format.duration(cell.duration_ns)} at ${format.moment(this.session.trace.start + cell.start_ns, 1e6)}`,
        ],
        ["Thread", threadName(this.session.trace.threads[cell.thread])],
      ]),
    );
  }

  /** @param {Cell | undefined} cell */
  async #follow(cell) {
    const { session } = this;
    const { trace } = session;
    if (!cell) return;
    const start = trace.start + cell.start_ns;
    const end = start + cell.duration_ns;
    const request = this.#heat.name === "requests" && (await trace.findRequest({ start, end }));
    if (request) session.goToRequest(request);
    else session.goTo(start, end, trace.threads[cell.thread]);
  }

  #draw() {
    const { trace } = this.session;
    const { cells, column_ns } = this.#heat;
    const width = this.node.clientWidth;
    if (!width || !cells.length) return;
    const context = prepareCanvas(this.#canvas, width, HEIGHT);
    const lowest = Math.min(...cells.map((cell) => cell.row));
    const rows = Math.max(FEWEST_ROWS, Math.max(...cells.map((cell) => cell.row)) - lowest + 1);
    const most = Math.max(2, ...cells.map((cell) => cell.count));
    // What was still going on at the end is in the last column, which must not be cut off.
    const lengthNs = (Math.floor((trace.end - trace.start) / column_ns) + 1) * column_ns;
    /** @param {number} ns since the window's start */
    const xOf = (ns) => Math.round(LEFT + ((width - LEFT) * ns) / lengthNs);
    /** @param {number} row */
    const yOf = (row) => Math.round((HEIGHT - BOTTOM) * (1 - (row - lowest) / rows));
    this.#drawAxes(context, xOf, yOf);
    this.#centres = cells.map((cell) => {
      const [left, right] = [xOf(cell.column * column_ns), xOf((cell.column + 1) * column_ns)];
      const [top, bottom] = [yOf(cell.row + 1), yOf(cell.row)];
      const heat = (2 * Math.log(cell.count)) / Math.log(most);
      const [cool, warm] = heat < 1 ? ["heat0", "heat1"] : ["heat1", "heat2"];
      context.fillStyle = blend(colour(cool), colour(warm), heat < 1 ? heat : heat - 1);
      context.fillRect(left, top, right - left, bottom - top);
      return { cell, x: (left + right) / 2, y: (top + bottom) / 2 };
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {(ns: number) => number} xOf
   * @param {(row: number) => number} yOf
   */
  #drawAxes(context, xOf, yOf) {
    const { start, end } = this.session.trace;
    const right = xOf(end - start);
    const step = format.roundStep(end - start, right / 120);
    context.fillStyle = colour("muted");
    for (let time = Math.ceil(start / step) * step; time < end; time += step) {
      context.fillRect(xOf(time - start), HEIGHT - BOTTOM, 1, 5);
      context.fillText(format.moment(time, step), xOf(time - start) + 3, HEIGHT - 8);
    }
    context.textAlign = "right";
    for (let ns = 10; ns < 1e14; ns *= 10) {
      const y = yOf(2 * Math.log2(ns));
      if (y < 6 || y > HEIGHT - BOTTOM) continue;
      context.fillStyle = colour("muted");
      context.fillText(format.duration(ns).replace(/\.0+/, ""), LEFT - 8, y);
      context.fillStyle = colour("grid");
      context.fillRect(LEFT, y, right - LEFT, 1);
    }
  }
}
