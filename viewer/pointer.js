// The mouse and the touchpad on the timeline.
import { describeMixture, describeSpan } from "#viewer/details.js";
import { clamp, pointIn } from "#viewer/dom.js";
import { describeRequest } from "#viewer/request_details.js";
import { hideTooltip, showTooltip } from "#viewer/tooltip.js";
import { Sums } from "#viewer/track.js";

/** @import { Row } from "#viewer/rows.js" */
/** @import { Timeline } from "#viewer/timeline.js" */

/** A press that moves less is a click. */
const DRAG_PIXELS = 4;
const WHEEL_PIXELS_TO_DOUBLE = 120;
const INSTANT_PIXELS = 5;

export class Pointer {
  /** @type {number | undefined} where it is on the timeline, if it is */
  x;
  /** @type {MouseEvent | undefined} */
  #hovering;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.session = timeline.session;
    const { canvas, ruler, node } = timeline;
    for (const target of [canvas, ruler.axis])
      target.addEventListener("pointerdown", (event) => this.#press(event, target));
    canvas.addEventListener("pointermove", (event) => {
      this.x = pointIn(event, canvas).x;
      if (!event.buttons) this.#hover(event);
    });
    canvas.addEventListener("pointerleave", () => {
      this.x = undefined;
      this.#unhover();
    });
    canvas.addEventListener("dblclick", () => {
      this.session.zoomToSelection();
    });
    node.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.session.on("view tab", () => this.#unhover());
  }

  #unhover() {
    this.#hovering = undefined;
    hideTooltip();
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    const { view } = this.session;
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const x = clamp(pointIn(event, this.timeline.canvas).x, 0, view.width);
    if (event.ctrlKey || event.metaKey)
      view.zoom(2 ** ((-event.deltaY * scale) / WHEEL_PIXELS_TO_DOUBLE), x);
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.pan(event.deltaX * scale);
    else if (event.shiftKey) view.pan(event.deltaY * scale);
    else return;
    event.preventDefault();
  }

  /**
   * @param {PointerEvent} down
   * @param {HTMLCanvasElement} target
   */
  #press(down, target) {
    const { canvas } = this.timeline;
    const { view } = this.session;
    const pans = down.shiftKey || down.button === 1 || down.pointerType === "touch";
    const start = pointIn(down, canvas);
    const startTime = view.time(start.x);
    let hasMoved = false;
    if (down.button > 1) return;
    this.#unhover();
    target.setPointerCapture(down.pointerId);
    target.onpointermove = (event) => {
      const { x, y } = pointIn(event, canvas);
      hasMoved ||= Math.abs(x - start.x) >= DRAG_PIXELS;
      if (!hasMoved) return;
      if (pans) view.pan(view.x(startTime) - x);
      else this.#selectRange(startTime, view.time(clamp(x, 0, view.width)), start.y, y);
    };
    target.onpointerup = () => hasMoved || this.#click(target === canvas ? start : undefined);
    target.onlostpointercapture = () => (target.onpointermove = target.onpointerup = null);
  }

  /**
   * A drag that begins on a thread takes those that it crosses, and any other takes all.
   * @param {number} one
   * @param {number} other
   * @param {number} startY
   * @param {number} endY
   */
  #selectRange(one, other, startY, endY) {
    const { timeline, session } = this;
    const [top, bottom] = [Math.min, Math.max].map(
      (pick) => pick(startY, endY) + session.scrollTop,
    );
    const crossed = timeline.rows.between(top, bottom).flatMap((row) => row.thread ?? []);
    const threads =
      startY >= 0 && timeline.rowAt(startY)?.thread ? [...new Set(crossed)] : undefined;
    const [start, end] = [Math.min, Math.max].map((pick) => Math.round(pick(one, other)));
    session.select({ type: "range", start, end, threads });
  }

  /**
   * @param {Row} row
   * @param {number} time
   */
  async #spanAt({ type, tracks }, time) {
    const { trace, view } = this.session;
    if (type === "instants") {
      const reach = INSTANT_PIXELS * view.pixelNs;
      const any = Uint8Array.from(trace.kinds, ({ state }) => Number(state === "mark"));
      return tracks[0].find(time - reach, time + reach, any);
    }
    // A CPU's interrupts lie over its slices.
    for (const track of [...tracks].reverse()) {
      const span = await track.spanAt(time);
      if (span?.kind) return span;
    }
  }

  /** @param {{x: number, y: number} | undefined} point */
  async #click(point) {
    const { session } = this;
    const row = point && this.timeline.rowAt(point.y);
    if (row?.request) session.selectRequest(row.request);
    else session.selectSpan(point && row && (await this.#spanAt(row, session.view.time(point.x))));
  }

  /**
   * @param {Row} row
   * @param {number} x
   */
  async #describe(row, x) {
    const { view, trace } = this.session;
    if (row.request) return describeRequest(row.request);
    const span = await this.#spanAt(row, view.time(x));
    const isClear = span && !span.isMixed && span.end - span.start >= view.pixelNs;
    if (span && (isClear || row.type === "instants"))
      return describeSpan(this.session, span, row.thread);
    const [from, to] = [view.time(x - 0.5), view.time(x + 0.5)];
    const sums = new Sums();
    await row.tracks[0]?.sum(from, to, sums);
    return sums.kinds.size ? describeMixture(trace, sums, to - from) : undefined;
  }

  /** @param {MouseEvent} event */
  async #hover(event) {
    const { x, y } = pointIn(event, this.timeline.canvas);
    const row = this.timeline.rowAt(y);
    this.#hovering = event;
    const content = row && (await this.#describe(row, x));
    if (this.#hovering !== event) return;
    if (content) showTooltip(event, content);
    else hideTooltip();
  }
}
