// One row's spans, at every level of detail that the page has of them.
import { cellsIn, firstWhere, notesOf } from "#viewer/decode.js";

/** @import { Cells, Item } from "#viewer/decode.js" */
/** @import { Segment } from "#viewer/store.js" */
/** @typedef {{segment: Segment<Cells>, from: number, to: number}} Part */

// As in src/view/segments.h.
const TOP_LEVEL = 8;
const FINEST_CELL_NS = 2 ** 14;

/**
 * The coarsest level whose cells are at most two pixels wide.
 * @param {number} pixelNs
 */
export function levelFor(pixelNs) {
  const level = 1 + Math.floor(Math.log2((2 * pixelNs) / FINEST_CELL_NS) / 3);
  return Math.max(0, Math.min(level, TOP_LEVEL));
}

/** Time and count by kind. */
export class Sums {
  /** @type {Map<number, {ns: number, count: number}>} */
  kinds = new Map();
  /** False if an edge fell where the page has only a summary. */
  isExact = true;

  /**
   * @param {Cells} cells
   * @param {number} index
   * @param {number} from
   * @param {number} to
   */
  addCell({ edges, firsts, kinds, totals, counts }, index, from, to) {
    const length = edges[index + 1] - edges[index];
    const inside = Math.min(to, edges[index + 1]) - Math.max(from, edges[index]);
    const isAlone = firsts[index + 1] - firsts[index] === 1;
    for (let share = firsts[index]; share < firsts[index + 1]; share++) {
      const sum = this.kinds.get(kinds[share]) ?? { ns: 0, count: 0 };
      const part = inside === length ? 1 : inside / length;
      sum.ns += isAlone ? inside : totals[share] * part;
      if (isAlone && counts[share] === 1) sum.count += edges[index] >= from ? 1 : 0;
      else sum.count += Math.round(counts[share] * part);
      if (kinds[share]) this.kinds.set(kinds[share], sum);
    }
  }
}

export class Span {
  /**
   * @param {Track} track
   * @param {Segment<Cells>} segment
   * @param {Cells} cells
   * @param {number} index
   */
  constructor(track, segment, cells, index) {
    this.track = track;
    this.segment = segment;
    this.cells = cells;
    this.index = index;
    this.start = cells.edges[index];
    this.end = cells.edges[index + 1];
    this.kind = cells.kinds[cells.firsts[index]];
    this.isEntry = cells.counts[cells.firsts[index]] > 0;
    /** It stands for several, of which kind is only the first. */
    this.isSummary = segment.level > 0;
    this.isMixed = cells.firsts[index + 1] - cells.firsts[index] > 1;
  }

  get call() {
    return notesOf(this.cells).calls.get(this.index);
  }

  get wait() {
    return notesOf(this.cells).waits.get(this.index);
  }

  /**
   * @param {1 | -1} direction
   * @returns {Promise<Span | undefined>}
   */
  async neighbour(direction) {
    const index = this.index + direction;
    if (index >= 0 && index < this.cells.length)
      return new Span(this.track, this.segment, this.cells, index);
    const segments = this.track.levels[this.segment.level];
    const segment = segments[segments.indexOf(this.segment) + direction];
    if (!segment || (direction > 0 ? segment.start !== this.end : segment.end !== this.start))
      return;
    const cells = await segment.load();
    return new Span(this.track, segment, cells, direction > 0 ? 0 : cells.length - 1);
  }
}

export class Track {
  /** @type {Segment<Cells>[][]} each in order of time, perhaps with gaps */
  levels = [];

  /** @param {number} id */
  constructor(id) {
    this.id = id;
  }

  /** @param {Segment<Cells>} segment */
  add(segment) {
    (this.levels[segment.level] ??= []).push(segment);
  }

  /**
   * Covers a range with segments of the level; where it has none with finer, and else coarser ones.
   * @param {number} from
   * @param {number} to
   * @param {number} level
   * @param {(segment: Segment<Cells>) => unknown} [accepts]
   */
  parts(from, to, level, accepts = () => true) {
    /** @type {Part[]} */
    const parts = [];
    /** @type {(from: number, to: number, turn: number) => void} */
    const cover = (start, end, turn) => {
      if (start >= end || turn > TOP_LEVEL) return;
      const segments = this.levels[turn <= level ? level - turn : turn] ?? [];
      let i = firstWhere(segments.length, (index) => segments[index].end > start);
      for (; i < segments.length && segments[i].start < end; i++) {
        const segment = segments[i];
        if (!accepts(segment)) continue;
        cover(start, segment.start, turn + 1);
        parts.push({
          segment,
          from: Math.max(start, segment.start),
          to: Math.min(end, segment.end),
        });
        start = segment.end;
      }
      cover(start, end, turn + 1);
    };
    cover(from, to, 0);
    return parts;
  }

  /**
   * For drawing now: where the right segment is not at hand it is asked for, and another stands in.
   * @param {number} from
   * @param {number} to
   * @param {number} level
   * @param {(segment: Segment<unknown>) => void} ask
   */
  partsAtHand(from, to, level, ask) {
    return this.parts(from, to, level)
      .flatMap((part) => {
        if (part.segment.peek()) return [part];
        ask(/** @type {Segment<unknown>} */ (part.segment));
        const coarser = Math.min(part.segment.level + 1, TOP_LEVEL);
        return this.parts(part.from, part.to, coarser, (segment) => segment.peek());
      })
      .map((part) => ({ ...part, cells: /** @type {Cells} */ (part.segment.content) }));
  }

  /**
   * The span at a time, or the finest cell that the page has there.
   * @param {number} time
   */
  async spanAt(time) {
    const [part] = this.parts(time, time + 0.25, 0);
    if (!part) return;
    const cells = await part.segment.load();
    const index = firstWhere(cells.length - 1, (i) => cells.edges[i + 1] > time);
    return new Span(this, part.segment, cells, index);
  }

  /**
   * Adds up a range from whole cells, and goes into finer levels only at its two edges.
   * @param {number} from
   * @param {number} to
   * @param {Sums} sums
   * @param {number} above the level that asks
   */
  async sum(from, to, sums, above = TOP_LEVEL + 1) {
    for (const part of this.parts(from, to, above - 1)) {
      const { level } = part.segment;
      const cells = await part.segment.load();
      const { first, end } = cellsIn(cells, part.from, part.to === part.segment.end ? to : part.to);
      for (let i = first; i < end; i++) {
        const start = Math.max(part.from, cells.edges[i]);
        const stop = Math.min(part.to, cells.edges[i + 1]);
        const isWhole = stop - start === cells.edges[i + 1] - cells.edges[i];
        const share = cells.firsts[i];
        const isPlain = cells.firsts[i + 1] === share + 1 && !cells.counts[share];
        if (isWhole || isPlain || !level || level >= above) {
          sums.addCell(cells, i, start, stop);
          sums.isExact &&= isWhole || !level || cells.firsts[i + 1] === share + 1;
        } else await this.sum(start, stop, sums, level);
      }
    }
  }

  /**
   * The first or the last span of a matching kind that begins in a range.
   * @param {number} from
   * @param {number} to
   * @param {Uint8Array} matches by kind
   * @param {{isBackwards?: boolean, isEntry?: boolean}} options isEntry: only a span that is counted
   * @param {number} above
   * @returns {Promise<Span | undefined>}
   */
  async find(from, to, matches, options = {}, above = TOP_LEVEL + 1) {
    const { isBackwards, isEntry } = options;
    const parts = this.parts(from, to, above - 1);
    for (const { segment, ...range } of isBackwards ? parts.reverse() : parts) {
      const cells = await segment.load();
      const { first, end } = cellsIn(cells, range.from, range.to);
      for (let step = 0; step < end - first; step++) {
        const i = isBackwards ? end - 1 - step : first + step;
        const kinds = cells.kinds.subarray(cells.firsts[i], cells.firsts[i + 1]);
        /** @type {(kind: number, share: number) => unknown} */
        const isWanted = (kind, share) =>
          matches[kind] && (!isEntry || cells.counts[cells.firsts[i] + share]);
        if (!kinds.some(isWanted)) continue;
        const start = Math.max(range.from, cells.edges[i]);
        const stop = Math.min(range.to, cells.edges[i + 1]);
        const found =
          segment.level && segment.level < above
            ? await this.find(start, stop, matches, options, segment.level)
            : start === cells.edges[i] && new Span(this, segment, cells, i);
        if (found) return found;
      }
    }
  }
}

/** Things that may overlap: requests, samples, and waits with stacks. */
export class List {
  /** @type {Segment<Item[]>[]} */
  segments = [];

  /**
   * @param {number} from
   * @param {number} to
   */
  piecesIn(from, to) {
    return this.segments.filter((segment) => segment.end >= from && segment.start < to);
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  async within(from, to) {
    const lists = await Promise.all(this.piecesIn(from, to).map((segment) => segment.load()));
    return lists.flatMap((items) => items.filter((item) => overlaps(item, from, to)));
  }

  /**
   * The longest in a range, of those at hand. It asks only for segments that may hold a longer one.
   * @param {number} from
   * @param {number} to
   * @param {number} wanted
   * @param {(segment: Segment<unknown>) => void} ask
   */
  longestAtHand(from, to, wanted, ask) {
    /** @type {Item[]} */
    const best = [];
    let least = -1;
    let asked = 0;
    for (const segment of this.piecesIn(from, to).sort((a, b) => b.longest - a.longest)) {
      if (segment.longest <= least || asked >= wanted) break;
      const items = segment.peek();
      if (!items && ++asked) ask(/** @type {Segment<unknown>} */ (segment));
      for (const item of items ?? []) {
        const length = item.end - item.start;
        if (length <= least || !overlaps(item, from, to)) continue;
        const place = firstWhere(best.length, (i) => best[i].end - best[i].start < length);
        best.splice(place, 0, item);
        best.splice(wanted);
        if (best.length === wanted) least = best[wanted - 1].end - best[wanted - 1].start;
      }
    }
    return best;
  }
}

/**
 * @param {Item} item
 * @param {number} from
 * @param {number} to
 */
export const overlaps = (item, from, to) =>
  item.start < to && (item.end > from || item.start >= from);
