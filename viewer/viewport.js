// The stretch of time that the timeline shows.
import { clamp } from "#viewer/dom.js";

const SHORTEST_NS = 10;
const FLIGHT_MS = 350;

export class Viewport {
  /** In pixels. */
  width = 1;
  /** @type {{from: number, to: number, began: number, goal: {from: number, to: number}} | undefined} */
  #flight;

  /**
   * @param {{start: number, end: number}} bounds
   * @param {() => void} onChange
   */
  constructor(bounds, onChange) {
    this.bounds = bounds;
    this.from = bounds.start;
    this.to = bounds.end;
    this.onChange = onChange;
  }

  get length() {
    return this.to - this.from;
  }

  get pixelNs() {
    return this.length / this.width;
  }

  get isFlying() {
    return Boolean(this.#flight);
  }

  /** Where it is, or will come to rest. */
  get goal() {
    return this.#flight?.goal ?? { from: this.from, to: this.to };
  }

  /** @param {number} time */
  x(time) {
    return (time - this.from) / this.pixelNs;
  }

  /** @param {number} x */
  time(x) {
    return this.from + x * this.pixelNs;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  #fitted(from, to) {
    const { start, end } = this.bounds;
    const length = clamp(to - from, Math.min(SHORTEST_NS, end - start), end - start);
    const begin = clamp((from + to - length) / 2, start, end - length);
    return { from: begin, to: begin + length };
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    this.#flight = undefined;
    Object.assign(this, this.#fitted(from, to));
    this.onChange();
  }

  /**
   * @param {number} factor over 1 zooms in
   * @param {number} x the place that stays put
   */
  zoom(factor, x) {
    const length = Math.max(this.length / factor, SHORTEST_NS);
    const from = this.time(x) - (length * x) / this.width;
    this.show(from, from + length);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.show(this.time(pixels), this.time(pixels + this.width));
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  flyTo(from, to) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return this.show(from, to);
    const goal = this.#fitted(from, to);
    this.#flight = { from: this.from, to: this.to, began: performance.now(), goal };
    this.onChange();
  }

  /**
   * Flies to a stretch, with as much again on either side.
   * @param {number} from
   * @param {number} to
   */
  frame(from, to) {
    const margin = Math.max(to - from, 100);
    this.flyTo(from - margin, to + margin);
  }

  /** Moves a flight on. The length changes by the same factor in each frame. */
  advance() {
    if (!this.#flight) return;
    const { from, to, began, goal } = this.#flight;
    const part = (performance.now() - began) / FLIGHT_MS;
    if (part >= 1) return this.show(goal.from, goal.to);
    const eased = part * part * (3 - 2 * part);
    const growth = (goal.to - goal.from) / (to - from);
    const moved = Math.abs(growth - 1) < 1e-3 ? eased : (growth ** eased - 1) / (growth - 1);
    this.from = from + (goal.from - from) * moved;
    this.to = to + (goal.to - to) * moved;
    this.onChange();
  }
}
