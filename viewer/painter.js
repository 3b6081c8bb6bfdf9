// Draws the rows of one frame.
import { Bitmap } from "#viewer/bitmap.js";
import { cellsIn } from "#viewer/decode.js";
import { drawFitted, widthOf } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { colour, inkOn, isBold, NO_SLOT, SLOTS, slotOf } from "#viewer/palette.js";
import { levelFor } from "#viewer/track.js";

/** @import { Box } from "#viewer/bitmap.js" */
/** @import { Row, Rows } from "#viewer/rows.js" */
/** @import { Session } from "#viewer/session.js" */
/** @import { Segment } from "#viewer/store.js" */
/** @import { Track } from "#viewer/track.js" */
/**
 * @typedef {object} Frame
 * @property {Session} session
 * @property {CanvasRenderingContext2D} context
 * @property {Rows} rows
 * @property {Row[]} visible
 * @property {number} top how far the rows are scrolled
 * @property {number} height
 * @property {(segment: Segment<unknown>) => void} ask for a segment that a later frame can use
 */

/** Above and below what a row shows. */
export const PADDING = 2;

/**
 * @param {Frame} frame
 * @param {Track} track
 */
export function partsInView({ session: { view }, ask }, track, from = view.from, to = view.to) {
  const level = levelFor(view.pixelNs);
  return track.partsAtHand(Math.max(from, view.from), Math.min(to, view.to), level, ask);
}

export class Painter {
  #bitmap = new Bitmap();
  /** By kind. */
  #slots = new Uint8Array(0);
  /** The same with nothing searched for. */
  #ownSlots;

  /** @param {Session} session */
  constructor(session) {
    this.#ownSlots = Uint8Array.from(session.trace.kinds, (kind) => slotOf(kind.colour));
    session.on("search", () => this.#chooseSlots(session));
    this.#chooseSlots(session);
  }

  /** @param {Session} session */
  #chooseSlots({ search }) {
    this.#slots = this.#ownSlots.map((slot, number) => {
      if (!search || slot === NO_SLOT) return slot;
      return slotOf(search.kinds[number] ? "match" : isBold(slot) ? "faded" : "faint");
    });
  }

  /**
   * A thread or a request that was searched for keeps its colours while the rest fade.
   * @param {Session} session
   * @param {Row} row
   */
  #slotsOf({ search }, { thread, request }) {
    const isFound =
      (thread && search?.threads.has(thread)) || (request && search?.hasRequest(request));
    return isFound ? this.#ownSlots : this.#slots;
  }

  /** @param {Frame} frame */
  paint(frame) {
    const { context, session, visible } = frame;
    this.#bitmap.begin(session.view.width, frame.height);
    const boxes = visible.map((row) => this.#paintRow(frame, row));
    this.#bitmap.drawOn(context);
    visible.forEach((row, i) => {
      if (row.type === "instants") this.#drawInstants(frame, row);
      else this.#drawLabels(frame, row, boxes[i]);
    });
    if (session.search) drawStackMatches(frame);
  }

  /**
   * @param {Frame} frame
   * @param {Row} row
   */
  #paintRow(frame, row) {
    const { view } = frame.session;
    const slots = this.#slotsOf(frame.session, row);
    /** @type {Box[]} */
    const boxes = [];
    /** @type {(track: Track, from?: number, to?: number) => void} */
    const add = (track, from, to) => {
      for (const part of partsInView(frame, track, from, to))
        this.#bitmap.addCells(part, view, slots, boxes);
    };
    if (row.type !== "instants") row.tracks.forEach((track) => add(track));
    if (row.request) {
      const { start, end, stints } = row.request;
      const between = slotOf(frame.session.search && slots !== this.#ownSlots ? "faint" : "unread");
      let time = start;
      for (const stint of stints) {
        if (stint.start > time) this.#bitmap.add(between, view.x(time), view.x(stint.start), 1);
        add(stint.thread.spans, stint.start, stint.end);
        time = Math.max(time, stint.end);
      }
      this.#bitmap.add(between, view.x(time), view.x(end), 1);
    }
    this.#bitmap.paint(row.top - frame.top + PADDING, row.height - 2 * PADDING);
    return boxes;
  }

  /**
   * @param {Frame} frame
   * @param {Row} row
   * @param {Box[]} boxes
   */
  #drawLabels({ context, session, top }, row, boxes) {
    const { trace, view, search } = session;
    const slots = this.#slotsOf(session, row);
    const [y, height] = [row.top - top + PADDING, row.height - 2 * PADDING];
    const middle = y + height / 2 + 0.5;
    // Marks share the threads' hues, and are paler to stand back from them.
    const isPale = row.type === "marks" && !search;
    context.fillStyle = `${colour("surface")}90`;
    if (isPale) context.fillRect(0, y, view.width, height);
    // Neighbours may have one colour, so a seam parts them.
    for (const { left, right } of row.request ? [] : boxes)
      for (const x of [left, right]) if (x >= 1) context.fillRect(Math.round(x), y, 1, height);
    for (const { left, right, kind, ns } of boxes) {
      if (slots[kind] === NO_SLOT) continue;
      const room = right - left - 8;
      const { label, brief = label } = trace.kinds[kind];
      const text = widthOf(context, label) <= room ? label : brief;
      context.fillStyle = isPale ? colour("text") : inkOn(colour(SLOTS[slots[kind]]));
      const used = drawFitted(context, text, left + 4, middle, room) + 6;
      if (room - used < 56) continue;
      context.globalAlpha = 0.7;
      context.fillText(format.duration(ns), left + 4 + used, middle);
      context.globalAlpha = 1;
    }
    if (!row.request) return;
    // A request may be far narrower than a pixel, and must still be seen.
    const left = Math.max(-1, Math.round(view.x(row.request.start)));
    const right = Math.min(view.width + 1, Math.round(view.x(row.request.end)));
    context.strokeStyle = colour("muted");
    context.lineWidth = 1;
    context.strokeRect(left - 0.5, y - 0.5, right - left + 1, height + 1);
  }

  /**
   * @param {Frame} frame
   * @param {Row} row
   */
  #drawInstants(frame, row) {
    const { context, session } = frame;
    const middle = row.top - frame.top + row.height / 2;
    /** @type {{x: number, kind: number}[]} */
    const instants = [];
    for (const { cells, from, to } of partsInView(frame, row.tracks[0])) {
      const { first, end } = cellsIn(cells, from, to);
      for (let i = first; i < end; i++) {
        const x = session.view.x(cells.edges[i]);
        const kind = cells.kinds[cells.firsts[i]] || cells.kinds[cells.firsts[i + 1] - 1];
        if (kind && x >= (instants.at(-1)?.x ?? -9) + 3) instants.push({ x, kind });
      }
    }
    instants.forEach(({ x, kind }, i) => {
      const room = (instants[i + 1]?.x ?? session.view.width) - x - 14;
      context.fillStyle = colour(SLOTS[this.#slots[kind]]);
      context.beginPath();
      context.moveTo(x, middle - 5);
      context.lineTo(x + 4, middle + 4);
      context.lineTo(x - 4, middle + 4);
      context.fill();
      context.fillStyle = colour("muted");
      if (room > 20)
        drawFitted(context, session.trace.kinds[kind].label, x + 7, middle + 0.5, room);
    });
  }
}

/**
 * The waits and samples in a function that was searched for.
 * @param {Frame} frame
 */
function drawStackMatches({ context, session: { search, trace, view }, rows, top, height }) {
  /** @type {Map<Row, number>} */
  const drawnTo = new Map();
  context.fillStyle = colour("match");
  for (const items of [search?.waits ?? [], search?.samples ?? []]) {
    drawnTo.clear();
    for (const { start, end, values } of items) {
      const row = rows.ofThread.get(trace.threads[values[0]]);
      if (!row || end < view.from || start > view.to || Math.abs(row.top - top) > height) continue;
      const left = Math.floor(Math.max(0, view.x(start)));
      const right = Math.max(left + 2, Math.ceil(Math.min(view.width, view.x(end))));
      if (drawnTo.get(row) === right) continue;
      drawnTo.set(row, right);
      context.fillRect(left, row.top - top + PADDING, right - left, row.height - 2 * PADDING);
    }
  }
}
