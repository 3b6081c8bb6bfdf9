// A page's index, with its numbers resolved to threads, kinds and tracks.
import { decodeCells, decodeItems, decodeSpans } from "#viewer/decode.js";
import { hueOf, REASONS } from "#viewer/palette.js";
import { keyOf, requestOf } from "#viewer/request.js";
import { Segment } from "#viewer/store.js";
import { List, Track } from "#viewer/track.js";

/** @import { Item } from "#viewer/decode.js" */
/** @import { Documents } from "#viewer/store.js" */
/** @import { Party, Index, KindRow, Stack, ThreadRow } from "#viewer/types.js" */
/**
 * @typedef {{label: string, brief?: string, colour: string}} Look
 * @typedef {KindRow & Look} Kind
 * @typedef {ThreadRow & {number: number, spans: Track}} Thread
 */

const NOTHING = { state: "", reason: "", syscall: "", irq: "", subject: 0, total_ns: 0, count: 0 };

export class Trace {
  /** @type {Track[]} */
  #tracks = [];

  /**
   * @param {Index} index
   * @param {Documents} documents
   */
  constructor(index, documents) {
    this.index = index;
    this.documents = documents;
    this.start = index.start_ns;
    this.end = index.start_ns + Math.max(index.window_ns, 1);
    this.waits = new List();
    this.samples = new List();
    this.requests = new List();
    /** A few of each endpoint, even where the page is summarised. */
    this.slowest = new List();
    this.#sortPieces();
    /** @type {Thread[]} */
    this.threads = index.threads.map((row, number) => ({
      ...row,
      number,
      spans: this.track(row.track),
    }));
    /** @type {Kind[]} */
    this.kinds = [NOTHING, ...index.kinds].map((row) => ({ ...row, ...this.#lookOf(row) }));
  }

  #sortPieces() {
    const { waits, samples, requests, slowest } = this.index.lists;
    const lists = {
      [waits]: this.waits,
      [samples]: this.samples,
      [requests]: this.requests,
      [slowest]: this.slowest,
    };
    this.index.segments.forEach((row, i) => {
      if (row.track in lists) lists[row.track].segments.push(new Segment(i + 1, row, decodeItems));
      else if (row.track >= 0)
        this.track(row.track).add(new Segment(i + 1, row, row.level ? decodeCells : decodeSpans));
    });
  }

  /**
   * @param {KindRow} row
   * @returns {Look}
   */
  #lookOf({ state, reason, syscall, irq, subject }) {
    const reasonName = REASONS[/** @type {keyof REASONS} */ (reason)];
    const inCall = syscall && syscall !== reason ? ` in ${syscall}` : "";
    // Which of a light trace's spans ran in the kernel is only a guess.
    if (this.index.is_light && (state === "user" || state === "syscall"))
      return { label: "running", colour: "user" };
    switch (state) {
      case "user":
        return { label: "user code", brief: "user", colour: state };
      case "syscall":
        return { label: syscall || "kernel code", colour: state };
      case "fault":
        return { label: "page fault", brief: "fault", colour: state };
      case "irq":
        return { label: `interrupt: ${irq}`, brief: irq, colour: state };
      case "runqueue":
        return {
          label: reason ? "run queue: throttled" : "run queue",
          brief: "queue",
          colour: state,
        };
      case "blocked":
        return { label: `blocked: ${reasonName}${inCall}`, brief: reasonName, colour: reason };
      case "thread":
        return {
          label: threadName(this.threads[subject]),
          brief: this.threads[subject].comm,
          colour: hueOf(subject),
        };
      case "other":
        return { label: this.index.parties[subject].comm || "untraced", colour: "stranger" };
      case "mark":
        return { label: this.index.names[subject], colour: hueOf(subject + 3) };
      default:
        return { label: state, colour: state };
    }
  }

  /** @param {number} id */
  track(id) {
    return (this.#tracks[id] ??= new Track(id));
  }

  /**
   * An id can be used again, so the time chooses among the threads that had it.
   * @param {number} tid
   * @param {number} time
   */
  threadAt(tid, time) {
    const named = this.threads.filter((thread) => thread.tid === tid);
    return named.find((thread) => thread.end_ns > time) ?? named.at(-1);
  }

  /** @param {Party} party */
  partyName(party) {
    if (party.context !== "thread")
      return `a ${party.context} interrupt`.replace(/^a interrupt/, "an");
    return party.thread >= 0
      ? threadName(this.threads[party.thread])
      : `${threadName(party)}, untraced`;
  }

  /** @param {Item} item */
  request(item) {
    return requestOf(this, item);
  }

  /** @param {{start: number, end: number}} times */
  async findRequest(times) {
    for (const list of [this.requests, this.slowest]) {
      const items = await list.within(times.start, times.start + 1);
      const item = items.find((other) => keyOf(other) === keyOf(times));
      if (item) return this.request(item);
    }
  }

  /** @returns {Promise<Stack[]>} */
  async stacks() {
    return (await this.documents.get("stacks")).stacks;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  isSummarised(from, to) {
    return this.index.summarised.some((part) => part.start_ns < to && part.end_ns > from);
  }
}

/** @param {{comm: string, tid: number}} thread */
export const threadName = ({ comm, tid }) => `${comm} ${tid}`;
