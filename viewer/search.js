// What a text matches: kinds of span, threads, marks, requests, and functions in stacks.
import * as format from "#viewer/format.js";

/** @import { Item } from "#viewer/decode.js" */
/** @import { Request, Trace } from "#viewer/trace.js" */
/** @import { Span } from "#viewer/track.js" */

/** @param {Item[]} items */
const totalNs = (items) => items.reduce((sum, item) => sum + item.end - item.start, 0);

export class Search {
  /** @type {Item[]} those whose stack has a matching function */
  waits = [];
  /** @type {Item[]} */
  samples = [];
  /** @type {Item[]} */
  requests = [];

  /**
   * @param {Trace} trace
   * @param {string} text
   */
  constructor(trace, text) {
    this.trace = trace;
    this.text = text.toLowerCase();
    this.kinds = Uint8Array.from(trace.kinds, (kind) =>
      Number(kind.state !== "idle" && (this.matches(kind.label) || this.matches(kind.syscall))),
    );
  }

  /**
   * @param {Trace} trace
   * @param {string} text
   */
  static async create(trace, text) {
    const search = new Search(trace, text);
    // A syscall's name is in the kernel's stack too, and its time must not count twice.
    if (!search.kinds.includes(1)) await search.#findFunctions();
    const names = trace.index.names.map((name) => search.matches(name));
    if (names.includes(true)) {
      const requests = await trace.requests.within(trace.start, trace.end);
      search.requests = requests.filter((item) => names[item.values[0]]);
    }
    return search;
  }

  async #findFunctions() {
    const { trace } = this;
    const stacks = (await trace.stacks()).map(({ user, kernel }) =>
      [...user, ...kernel].some((name) => this.matches(name)),
    );
    if (!stacks.includes(true)) return;
    for (const list of /** @type {const} */ (["waits", "samples"])) {
      const items = await trace[list].within(trace.start, trace.end);
      this[list] = items.filter((item) => stacks[item.values[1]]);
    }
  }

  /** @param {string} name */
  matches(name) {
    return name.toLowerCase().includes(this.text);
  }

  /** @returns {{what: string, ns: number}[]} over the whole trace */
  totals() {
    const matching = this.trace.kinds.filter((_, number) => this.kinds[number]);
    /** @type {(states: (state: string) => boolean, field: "count" | "total_ns") => number} */
    const sum = (states, field) =>
      matching.reduce((total, kind) => total + (states(kind.state) ? kind[field] : 0), 0);
    /** @param {string} state */
    const is = (state) => (/** @type {string} */ other) => other === state;
    const calls = sum(is("syscall"), "count");
    const faults = sum(is("fault"), "count");
    const counted = calls
      ? format.counted(calls, "call")
      : faults && format.counted(faults, "fault");
    const isOfThread = (/** @type {string} */ state) =>
      !["thread", "other", "mark"].includes(state);
    const sampledNs = this.samples.reduce((total, item) => total + item.values[2], 0);
    return [
      { what: counted || "spans", ns: sum(isOfThread, "total_ns") },
      { what: "on a CPU", ns: sum(is("thread"), "total_ns") + sum(is("other"), "total_ns") },
      { what: format.counted(sum(is("mark"), "count"), "mark"), ns: sum(is("mark"), "total_ns") },
      { what: format.counted(this.requests.length, "request"), ns: totalNs(this.requests) },
      { what: format.counted(this.waits.length, "wait"), ns: totalNs(this.waits) },
      { what: format.counted(this.samples.length, "sample"), ns: sampledNs },
    ].filter(({ ns }) => ns);
  }

  #tracks() {
    const { trace } = this;
    const states = new Set(trace.kinds.filter((_, i) => this.kinds[i]).map((kind) => kind.state));
    const isOnCpus = states.delete("thread") || states.has("other");
    states.delete("other");
    const ids = [
      ...(states.delete("mark") ? trace.threads.flatMap((thread) => thread.marks) : []),
      ...(states.size ? trace.threads : []),
    ].map(({ track }) => track);
    if (isOnCpus) ids.push(...trace.index.cpus.map((cpu) => cpu.slices));
    if (states.has("irq")) ids.push(...trace.index.cpus.map((cpu) => cpu.irqs));
    return ids.map((id) => trace.track(id));
  }

  /**
   * The first match that begins at the time or later, or the last that begins before it.
   * @param {number} time
   * @param {boolean} isBackwards
   * @returns {Promise<Span | Request | undefined>}
   */
  async next(time, isBackwards) {
    const { trace } = this;
    let [from, to] = isBackwards ? [trace.start, time] : [time, trace.end];
    /** @type {Span | Request | undefined} */
    let best;
    /** @param {Span | Request | undefined} match */
    const keep = (match) => {
      if (!match) return;
      best = match;
      if (isBackwards) from = match.start + 1;
      else to = match.start;
    };
    /** @param {Item[]} items */
    const nearest = (items) =>
      items
        .filter((item) => item.start >= from && item.start < to)
        .sort((left, right) => left.start - right.start)
        .at(isBackwards ? -1 : 0);
    for (const track of this.#tracks()) keep(await track.find(from, to, this.kinds, isBackwards));
    const stacked = nearest([...this.waits, ...this.samples]);
    if (stacked) keep(await trace.threads[stacked.values[0]].spans.spanAt(stacked.start));
    const request = nearest(this.requests);
    keep(request && trace.request(request));
    return best;
  }
}
