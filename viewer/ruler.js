// Above the rows: the whole trace in small, with the view marked on it, and the time axis.
import { Bitmap } from "#viewer/bitmap.js";
import { clamp, element, pointIn, prepareCanvas } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { colour, slotOf, theme } from "#viewer/palette.js";
import { levelFor } from "#viewer/track.js";
import { Viewport } from "#viewer/viewport.js";

/** @import { Session } from "#viewer/session.js" */
/** @import { Segment } from "#viewer/store.js" */

const MAP_HEIGHT = 38;
const AXIS_HEIGHT = 24;
const TICK_ROOM = 120;

/**
 * The times of the axis's ticks, and the step between them.
 * @param {Viewport} view
 */
export function ticksOf(view) {
  const step = format.roundStep(view.length, view.width / TICK_ROOM);
  const times = [];
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step)
    times.push(time);
  return { times, step };
}

export class Ruler {
  map = element("canvas", { class: "map", title: "Drag to choose what to show" });
  axis = element("canvas", { class: "axis", title: "Drag to total a range" });
  #bitmap = new Bitmap();
  #paintedWidth = 0;

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.whole = new Viewport(session.trace, () => {});
    theme.addEventListener("change", () => (this.#paintedWidth = 0));
    this.map.addEventListener("pointerdown", (event) => this.#drag(event));
  }

  /**
   * A drag within the view's mark moves it, one elsewhere makes a new one, and a click centres it.
   * @param {PointerEvent} down
   */
  #drag(down) {
    const { view } = this.session;
    const { from, to, length } = view;
    /** @param {PointerEvent} event */
    const timeOf = (event) => this.whole.time(clamp(pointIn(event, this.map).x, 0, view.width));
    const start = timeOf(down);
    const isInside = start > from && start < to && length < this.whole.length;
    this.map.setPointerCapture(down.pointerId);
    this.map.onpointermove = (event) => {
      const time = timeOf(event);
      if (isInside) view.show(from + time - start, to + time - start);
      else if (Math.abs(event.clientX - down.clientX) > 2)
        view.show(Math.min(start, time), Math.max(start, time));
    };
    this.map.onlostpointercapture = () => {
      this.map.onpointermove = null;
      if (view.from === from && view.to === to) view.flyTo(start - length / 2, start + length / 2);
    };
  }

  /**
   * How much of the CPUs the traced threads had, and above that the others.
   * @param {(segment: Segment<unknown>) => void} ask
   */
  #paintLoad(ask) {
    const { trace } = this.session;
    const names = new Map(Object.entries({ thread: "user", other: "stranger" }));
    const slots = Uint8Array.from(trace.kinds, ({ state }) => slotOf(names.get(state) ?? ""));
    const level = levelFor(this.whole.pixelNs);
    this.#paintedWidth = this.whole.width;
    this.#bitmap.begin(this.whole.width, MAP_HEIGHT - 8);
    for (const { slices } of trace.index.cpus) {
      const parts = trace.track(slices).partsAtHand(trace.start, trace.end, level, (segment) => {
        this.#paintedWidth = 0;
        ask(segment);
      });
      for (const part of parts) this.#bitmap.addCells(part, this.whole, slots, []);
    }
    this.#bitmap.paint(0, MAP_HEIGHT - 8, trace.index.cpus.length);
  }

  /** @param {CanvasRenderingContext2D} context */
  #drawLandmarks(context) {
    const { trace, findings = [], tailFindings } = this.session;
    context.fillStyle = colour("muted");
    for (const { start_ns, end_ns } of trace.index.summarised)
      for (let x = this.whole.x(start_ns); x < this.whole.x(end_ns); x += 4)
        context.fillRect(Math.round(x), 3, 2, 2);
    context.fillStyle = colour("runqueue");
    for (const { evidence } of [...findings, ...tailFindings]) {
      const x = this.whole.x(evidence.worst_start_ns + evidence.worst_duration_ns / 2);
      context.beginPath();
      context.moveTo(x - 5, 0);
      context.lineTo(x + 5, 0);
      context.lineTo(x, 8);
      context.fill();
    }
  }

  /** @param {(segment: Segment<unknown>) => void} ask */
  #drawMap(ask) {
    const { view } = this.session;
    const context = prepareCanvas(this.map, view.width, MAP_HEIGHT);
    this.whole.width = view.width;
    if (this.#paintedWidth !== view.width) this.#paintLoad(ask);
    this.#bitmap.drawOn(context, 8);
    const left = Math.min(Math.round(this.whole.x(view.from)), view.width - 3);
    const right = Math.max(Math.round(this.whole.x(view.to)), left + 3);
    context.fillStyle = colour("surface");
    context.globalAlpha = 0.55;
    context.fillRect(0, 0, left, MAP_HEIGHT);
    context.fillRect(right, 0, view.width, MAP_HEIGHT);
    context.globalAlpha = 1;
    this.#drawLandmarks(context);
    context.strokeStyle = colour("text");
    context.lineWidth = 1.5;
    if (view.length < this.whole.length)
      context.strokeRect(left + 0.5, 1, right - left - 1, MAP_HEIGHT - 2);
  }

  #drawAxis() {
    const { view, selection } = this.session;
    const context = prepareCanvas(this.axis, view.width, AXIS_HEIGHT);
    const { times, step } = ticksOf(view);
    for (const time of times) {
      const x = Math.round(view.x(time));
      context.fillStyle = colour("line");
      context.fillRect(x, 4, 1, AXIS_HEIGHT);
      context.fillStyle = colour("muted");
      const label = format.moment(time, step);
      if (x + 5 + context.measureText(label).width <= view.width)
        context.fillText(label, x + 5, AXIS_HEIGHT / 2 + 1);
    }
    if (!selection || selection.end < view.from || selection.start > view.to) return;
    const [left, right] = [selection.start, selection.end].map((time) =>
      clamp(view.x(time), 0, view.width),
    );
    const text = format.duration(selection.end - selection.start);
    const width = Math.max(right - left + 2, context.measureText(text).width + 12);
    const middle = clamp((left + right) / 2, width / 2, view.width - width / 2);
    context.fillStyle = colour("accent");
    context.beginPath();
    context.roundRect(middle - width / 2, 3, width, AXIS_HEIGHT - 5, 3);
    context.fill();
    context.fillStyle = colour("surface");
    context.textAlign = "center";
    context.fillText(text, middle, AXIS_HEIGHT / 2 + 1);
  }

  /** @param {(segment: Segment<unknown>) => void} ask */
  draw(ask) {
    this.#drawMap(ask);
    this.#drawAxis();
  }
}
