// One thing that was searched for: its totals, and the places where it is.
import { firstWhere } from "#viewer/decode.js";
import { followCall } from "#viewer/episodes.js";
import * as format from "#viewer/format.js";
import { subjectsNamed, threadsOf } from "#viewer/subjects.js";
import { Sums } from "#viewer/track.js";

/** @import { Item } from "#viewer/decode.js" */
/** @import { Request } from "#viewer/request.js" */
/** @import { Subject } from "#viewer/subjects.js" */
/** @import { Thread, Trace } from "#viewer/trace.js" */
/** @import { Span } from "#viewer/track.js" */
/** @import { StepRow } from "#viewer/types.js" */
/**
 * A place that Enter goes to.
 * @typedef {object} Stop
 * @property {number} start
 * @property {number} end
 * @property {number} [index] among the listed places
 * @property {string} progress such as "3 of 10"
 * @property {Span} [span]
 * @property {Request} [request]
 * @property {Thread} [thread]
 */

/** @type {Record<string, string>} what is counted in each state */
const NOUNS = { syscall: "call", fault: "fault", blocked: "wait", runqueue: "wait", mark: "mark" };

/** @param {Item[]} items */
const totalNs = (items) => items.reduce((sum, item) => sum + item.end - item.start, 0);

/** @param {Item[]} samples */
const sampledNs = (samples) => samples.reduce((sum, item) => sum + item.values[2], 0);

/** @type {(index: number, count: number) => string} */
export const progressOf = (index, count) => `${format.count(index + 1)} of ${format.count(count)}`;

export class Search {
  /** @type {Item[]} those whose stack has the function */
  waits = [];
  /** @type {Item[]} */
  samples = [];
  /** @type {Item[]} the endpoint's, or those that spent time in the function; the longest first */
  requests = [];
  /** What those requests spent in the function. */
  #stepsNs = 0;
  /** @type {boolean[]} whether a step with each stack is one of those */
  #stepStacks = [];
  /** @type {Item[]} the places, if they are not spans, in order of time */
  #listed = [];

  /**
   * @param {Trace} trace
   * @param {Subject[]} subjects all that the text names
   * @param {Subject | undefined} subject the one that is meant
   */
  constructor(trace, subjects, subject) {
    this.trace = trace;
    this.subjects = subjects;
    this.subject = subject;
    this.isPicked = subject !== subjects[0];
    const numbers = new Set(subject?.numbers);
    const isRequest = subject?.type === "request";
    this.endpoints = new Set(trace.index.endpoints.filter((_, i) => isRequest && numbers.has(i)));
    this.threads = new Set(subject && threadsOf(trace, subject));
    this.kinds = Uint8Array.from(trace.kinds, (_, i) => Number(!isRequest && numbers.has(i)));
    // A call is counted where it begins, and not again for each wait or fault inside it.
    this.counted = Uint8Array.from(trace.kinds, ({ state, count }, i) =>
      Number(this.kinds[i] && count > 0 && (subject?.type !== "syscall" || state === "syscall")),
    );
    this.count = trace.kinds.reduce((sum, { count }, i) => sum + count * this.counted[i], 0);
  }

  /**
   * @param {Trace} trace
   * @param {string} text
   * @param {string} [key] of the subject that is meant
   */
  static async create(trace, text, key) {
    const subjects = await subjectsNamed(trace, text.toLowerCase());
    const subject = subjects.find((other) => other.key === key) ?? subjects.at(0);
    const search = new Search(trace, subjects, subject);
    if (subject?.type === "function") await search.#findFunction(subject.name);
    if (subject?.type === "request")
      search.requests = await search.#requestsWhere((item) =>
        search.endpoints.has(trace.index.endpoints[item.values[0]]),
      );
    const lives = [...search.threads].map(({ start_ns, end_ns, number }) => ({
      start: start_ns,
      end: end_ns,
      values: [number],
    }));
    const places = search.requests.length
      ? [search.requests]
      : [lives, search.waits, search.samples];
    search.#listed = places.flat().sort((left, right) => left.start - right.start);
    return search;
  }

  /** @param {string} name */
  async #findFunction(name) {
    const { trace } = this;
    const stacks = (await trace.stacks()).map(
      ({ user, kernel }) => user.includes(name) || kernel.includes(name),
    );
    for (const list of /** @type {const} */ (["waits", "samples"])) {
      const items = await trace[list].within(trace.start, trace.end);
      this[list] = items.filter((item) => stacks[item.values[1]]);
    }
    await this.#findSteps(stacks);
  }

  /**
   * A goroutine or an async task waits on no thread, so only its request has the stack. Requests
   * are the matches if they have far more of the function's time than threads do.
   * @param {boolean[]} stacks whether each has the function
   */
  async #findSteps(stacks) {
    const { trace } = this;
    /** @param {StepRow} step one with a callee repeats a step of the request that was called */
    const isInFunction = ({ stack, callee }) => stacks[stack] && !callee;
    if (!trace.index.steps.some(isInFunction)) return;
    let stepsNs = 0;
    const requests = await this.#requestsWhere((item) => {
      const steps = trace.request(item).steps.filter(isInFunction);
      for (const { ns } of steps) stepsNs += ns;
      return steps.length > 0;
    });
    if (stepsNs <= 2 * (totalNs(this.waits) + sampledNs(this.samples))) return;
    this.requests = requests;
    this.#stepsNs = stepsNs;
    this.#stepStacks = stacks;
  }

  /** @param {(item: Item) => boolean} isWanted */
  async #requestsWhere(isWanted) {
    const { requests, start, end } = this.trace;
    return (await requests.within(start, end))
      .filter(isWanted)
      .sort((left, right) => right.end - right.start - (left.end - left.start));
  }

  /**
   * Whether a request that the timeline shows is a match.
   * @param {Request} request
   */
  hasRequest({ endpoint, steps }) {
    return this.endpoints.has(endpoint) || steps.some((step) => this.#stepStacks[step.stack]);
  }

  /** @returns {{what: string, ns: number}[]} over the whole trace */
  totals() {
    const { subject, trace, count, threads, waits, samples, requests } = this;
    if (!subject) return [];
    if (subject.type === "thread")
      return [{ what: `${format.counted(threads.size, "thread")}, on a CPU`, ns: subject.ns }];
    if (subject.type === "request")
      return [{ what: format.counted(requests.length, "request"), ns: totalNs(requests) }];
    if (subject.type === "function") {
      const blocked = { what: format.counted(waits.length, "wait"), ns: totalNs(waits) };
      const running = { what: format.counted(samples.length, "sample"), ns: sampledNs(samples) };
      const steps = { what: `in ${format.counted(requests.length, "request")}`, ns: this.#stepsNs };
      const parts = [blocked, steps, running].filter(({ ns }) => ns);
      return parts.length ? parts : [blocked];
    }
    const noun = NOUNS[trace.kinds[this.counted.indexOf(1)]?.state];
    return [{ what: count ? format.counted(count, noun) : "in all", ns: subject.ns }];
  }

  #tracks() {
    const { threads, index, kinds } = this.trace;
    const { state } = kinds[this.kinds.indexOf(1)] ?? {};
    /** @type {number[]} */
    let ids = threads.map(({ track }) => track);
    if (state === "mark") ids = threads.flatMap(({ marks }) => marks.map(({ track }) => track));
    if (state === "other") ids = index.cpus.map(({ slices }) => slices);
    if (state === "irq" && this.subject?.type === "state")
      ids.push(...index.cpus.map(({ irqs }) => irqs));
    return ids.map((id) => this.trace.track(id));
  }

  /**
   * The stop after another, or the first from a time on; or the other way. It wraps around.
   * @param {Stop | number} from
   * @param {boolean} isBackwards
   * @returns {Promise<Stop | undefined>}
   */
  async next(from, isBackwards) {
    if (this.#listed.length) return this.#nextListed(from, isBackwards);
    if (!this.kinds.includes(1)) return;
    const { start, end } = this.trace;
    const time = typeof from === "number" ? from : from.start + Number(!isBackwards);
    const span =
      (await this.#findSpan(time, isBackwards)) ??
      (await this.#findSpan(isBackwards ? end : start, isBackwards));
    if (!span) return;
    const call =
      this.subject?.type === "syscall" && this.count
        ? await followCall(this.trace, span)
        : undefined;
    return {
      start: span.start,
      end: call?.end ?? span.end,
      span: call?.longest ?? span,
      progress: this.count ? progressOf(await this.#countBefore(span.start), this.count) : "",
    };
  }

  /**
   * @param {Stop | number} from
   * @param {boolean} isBackwards
   * @returns {Promise<Stop>}
   */
  async #nextListed(from, isBackwards) {
    const { trace } = this;
    const { length } = this.#listed;
    const wanted =
      typeof from === "number"
        ? firstWhere(length, (i) => this.#listed[i].start >= from) - Number(isBackwards)
        : (from.index ?? 0) + (isBackwards ? -1 : 1);
    const index = (wanted + length) % length;
    const item = this.#listed[index];
    const stop = { start: item.start, end: item.end, index, progress: progressOf(index, length) };
    if (this.requests.length) return { ...stop, request: trace.request(item) };
    const thread = trace.threads[item.values[0]];
    const span = this.threads.size ? undefined : await thread.spans.spanAt(item.start);
    return { ...stop, thread, span, end: span?.end ?? item.end };
  }

  /**
   * @param {number} time
   * @param {boolean} isBackwards
   */
  async #findSpan(time, isBackwards) {
    let [from, to] = isBackwards ? [this.trace.start, time] : [time, this.trace.end];
    const wanted = this.count ? this.counted : this.kinds;
    /** @type {Span | undefined} */
    let best;
    for (const track of this.#tracks()) {
      const span = await track.find(from, to, wanted, { isBackwards, isEntry: this.count > 0 });
      if (!span) continue;
      best = span;
      if (isBackwards) from = span.start + 1;
      else to = span.start;
    }
    return best;
  }

  /** @param {number} time */
  async #countBefore(time) {
    const sums = new Sums();
    await Promise.all(this.#tracks().map((track) => track.sum(this.trace.start, time, sums)));
    return [...sums.kinds].reduce((sum, [kind, { count }]) => sum + count * this.counted[kind], 0);
  }
}
