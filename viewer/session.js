// What the reader is looking at. Its parts listen for "tab", "view", "selection" and "search".
import { Search } from "#viewer/search.js";
import { Viewport } from "#viewer/viewport.js";

/** @import { Request, Thread, Trace } from "#viewer/trace.js" */
/** @import { Span, Track } from "#viewer/track.js" */
/** @import { Finding, Report } from "#viewer/types.js" */
/**
 * @typedef {{type: "span", start: number, end: number, span: Span, thread?: Thread}} SpanSelection
 * @typedef {{type: "range", start: number, end: number, threads?: Thread[]}} RangeSelection
 * @typedef {{type: "request", start: number, end: number, request: Request}} RequestSelection
 * @typedef {SpanSelection | RangeSelection | RequestSelection} Selection
 */

export class Session extends EventTarget {
  tab = "timeline";
  /** @type {Selection | undefined} */
  selection;
  /** @type {Search | undefined} */
  search;
  query = "";
  /** @type {Track | undefined} the timeline scrolls to its row, and clears this */
  toReveal;
  scrollTop = 0;

  /**
   * @param {Trace} trace
   * @param {Report} report
   * @param {Finding[] | undefined} findings
   */
  constructor(trace, report, findings) {
    super();
    this.trace = trace;
    this.report = report;
    this.findings = findings;
    const leastNs = (report.threads[0]?.cpu_ns ?? 0) / 1000;
    /** Those that were blocked nearly all their lives, and did next to none of the work. */
    this.idle = report.threads.filter(
      ({ cpu_ns, time_ns, lifetime_ns }) =>
        cpu_ns < leastNs && time_ns.blocked > 0.99 * lifetime_ns,
    );
    this.idleNs = this.idle.reduce((sum, thread) => sum + thread.time_ns.blocked, 0);
    this.view = new Viewport(trace, () => this.tell("view"));
  }

  /** @param {string} news */
  tell(news) {
    this.dispatchEvent(new Event(news));
  }

  /**
   * @param {string} news names, with spaces between
   * @param {() => void} listener
   */
  on(news, listener) {
    for (const name of news.split(" ")) this.addEventListener(name, listener);
  }

  /** @param {string} tab */
  showTab(tab) {
    this.tab = tab;
    this.tell("tab");
  }

  /** @param {Selection | undefined} selection */
  select(selection) {
    this.selection = selection;
    this.tell("selection");
  }

  /** @param {Span | undefined} span */
  selectSpan(span) {
    if (!span || (!span.kind && !span.isMixed)) return this.select(undefined);
    const { start, end } = span;
    const thread = this.trace.threads.find(({ spans }) => spans === span.track);
    if (span.isMixed) this.select({ type: "range", start, end, threads: thread && [thread] });
    else this.select({ type: "span", start, end, span, thread });
  }

  /** @param {Request} request */
  selectRequest(request) {
    this.select({ type: "request", start: request.start, end: request.end, request });
  }

  /** @param {Track} track */
  reveal(track) {
    this.toReveal = track;
    this.showTab("timeline");
  }

  /**
   * Shows a stretch of a thread's time, and selects the span that is most of it, or else all of it.
   * @param {number} start
   * @param {number} end
   * @param {Thread | undefined} thread
   */
  async goTo(start, end, thread) {
    if (thread) this.reveal(thread.spans);
    else this.showTab("timeline");
    this.view.frame(start, end);
    const span = await thread?.spans.spanAt((start + end) / 2);
    const part = span ? (span.end - span.start) / (end - start) : 0;
    if (part > 0.6 && part < 1.5 && !span?.isMixed) this.selectSpan(span);
    else this.select({ type: "range", start, end, threads: thread && [thread] });
  }

  /** @param {string} query */
  async find(query) {
    this.query = query;
    const text = query.trim();
    const search = text ? await Search.create(this.trace, text) : undefined;
    if (this.query !== query) return;
    this.search = search;
    this.tell("search");
  }

  /**
   * Selects the next match, and brings it into view.
   * @param {boolean} isBackwards
   */
  async findNext(isBackwards) {
    const { from, to } = this.view.goal;
    const current = this.selection?.type === "range" ? undefined : this.selection;
    const time = current ? current.start + (isBackwards ? 0 : 1) : isBackwards ? to : from;
    const match =
      (await this.search?.next(time, isBackwards)) ??
      (await this.search?.next(isBackwards ? this.trace.end : this.trace.start, isBackwards));
    if (!match) return;
    const { start, end } = match;
    if ("stints" in match) this.selectRequest(match);
    else this.selectSpan(match);
    if ("track" in match) this.reveal(match.track);
    else this.showTab("timeline");
    if (start < from || end > to || end - start < (to - from) / 200)
      this.view.frame(start - 2 * (end - start), end + 2 * (end - start));
  }
}
