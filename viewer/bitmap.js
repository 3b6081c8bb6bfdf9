// Paints rows a pixel column at a time. Each column stacks its colours by their share of its time,
// so the cost of a frame follows the screen's size and not the number of spans.
import { cellsIn } from "#viewer/decode.js";
import { channels, colour, isBold, NO_SLOT, SLOTS } from "#viewer/palette.js";

/** @import { Cells } from "#viewer/decode.js" */
/** @import { Viewport } from "#viewer/viewport.js" */
/** @typedef {{left: number, right: number, kind: number, ns: number}} Box wide enough for a label */

const LABEL_WIDTH = 28;
/** An edge between two spans this wide falls on a whole pixel. */
const SHARP_WIDTH = 2;

export class Bitmap {
  canvas = document.createElement("canvas");
  #image = new ImageData(1, 1);
  #pixels = new Uint32Array(1);
  #colours = new Uint32Array(SLOTS.length);
  /** By slot, then by column. */
  #shares = new Float32Array(0);
  #sums = new Float32Array(0);
  #stacked = new Float32Array(0);
  #filled = new Int32Array(0);
  #isUsed = new Uint8Array(SLOTS.length);
  #width = 0;

  /**
   * @param {number} width
   * @param {number} height
   */
  begin(width, height) {
    if (width !== this.#width || height !== this.#image.height) {
      Object.assign(this.canvas, { width, height });
      this.#width = width;
      this.#image = new ImageData(width, height);
      this.#pixels = new Uint32Array(this.#image.data.buffer);
      this.#shares = new Float32Array(width * SLOTS.length);
      this.#sums = new Float32Array(width);
      this.#stacked = new Float32Array(width);
      this.#filled = new Int32Array(width);
    }
    this.#pixels.fill(0);
    const bytes = new Uint8Array(this.#colours.buffer);
    SLOTS.forEach((name, slot) => bytes.set([...channels(colour(name)), 255], slot * 4));
  }

  /**
   * @param {number} slot
   * @param {number} left
   * @param {number} right
   * @param {number} part of the time between them
   */
  add(slot, left, right, part) {
    if (slot === NO_SLOT) return;
    const shares = this.#shares;
    const base = slot * this.#width;
    const end = Math.min(right, this.#width);
    this.#isUsed[slot] = 1;
    for (let x = Math.max(left, 0); x < end;) {
      const column = x | 0;
      const next = Math.min(column + 1, end);
      shares[base + column] += (next - x) * part;
      x = next;
    }
  }

  /**
   * @param {{cells: Cells, from: number, to: number}} part
   * @param {Viewport} view
   * @param {Uint8Array} slots by kind
   * @param {Box[]} boxes it adds to these
   */
  addCells({ cells, from, to }, view, slots, boxes) {
    const { edges, firsts, kinds, totals } = cells;
    const { first, end } = cellsIn(cells, from, to);
    const scale = 1 / view.pixelNs;
    const origin = view.from;
    const sharpNs = SHARP_WIDTH / scale;
    let left = (Math.max(from, edges[first]) - origin) * scale;
    for (let i = first; i < end; i++) {
      const ns = edges[i + 1] - edges[i];
      let right = (Math.min(to, edges[i + 1]) - origin) * scale;
      if (ns >= sharpNs && i + 1 < end && edges[i + 2] - edges[i + 1] >= sharpNs)
        right = Math.round(right);
      for (let share = firsts[i]; share < firsts[i + 1] && ns > 0; share++)
        this.add(slots[kinds[share]], left, right, totals[share] / ns);
      if (right - left >= LABEL_WIDTH && firsts[i + 1] === firsts[i] + 1)
        boxes.push({ left, right, kind: kinds[firsts[i]], ns });
      left = right;
    }
  }

  /**
   * Paints what has been added, and forgets it.
   * @param {number} top
   * @param {number} height
   * @param {number} whole the share that fills the height
   */
  paint(top, height, whole = 1) {
    const width = this.#width;
    const used = SLOTS.map((_, slot) => slot).filter((slot) => this.#isUsed[slot]);
    const sums = this.#sums.fill(0);
    for (const slot of used)
      for (let x = 0; x < width; x++) sums[x] += this.#shares[slot * width + x];
    for (let x = 0; x < width; x++) sums[x] = height / Math.max(sums[x], whole);
    this.#stacked.fill(0);
    this.#filled.fill(0);
    for (const slot of used) this.#paintSlot(slot, top + height, height);
    this.#isUsed.fill(0);
  }

  /**
   * @param {number} slot
   * @param {number} bottom
   * @param {number} height
   */
  #paintSlot(slot, bottom, height) {
    const [width, pixels, value] = [this.#width, this.#pixels, this.#colours[slot]];
    const [stacked, filled, scales] = [this.#stacked, this.#filled, this.#sums];
    const shares = this.#shares.subarray(slot * width, (slot + 1) * width);
    // Work shows however brief it is, and a match more so.
    const least = slot ? Number(isBold(slot)) : 4;
    const [lowest, highest] = [bottom - this.#image.height, Math.min(height, bottom)];
    for (let x = 0; x < width; x++) {
      if (!shares[x]) continue;
      stacked[x] += shares[x] * scales[x];
      const reach = Math.max(Math.round(stacked[x]), filled[x], least);
      for (let y = Math.max(filled[x], lowest); y < reach && y < highest; y++)
        pixels[(bottom - 1 - y) * width + x] = value;
      filled[x] = reach;
    }
    shares.fill(0);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   */
  drawOn(context, top = 0) {
    this.canvas.getContext("2d")?.putImageData(this.#image, 0, 0);
    context.imageSmoothingEnabled = false;
    context.drawImage(this.canvas, 0, top);
  }
}
