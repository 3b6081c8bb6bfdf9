// What the reader is looking at. Its parts listen for "tab", "view", "selection", "search" and
// "note"; for "leave" before a jump, and for "restore" when the address has set the notes.
import { Search } from "#viewer/search.js";
import { Viewport } from "#viewer/viewport.js";

/** @import { Request } from "#viewer/request.js" */
/** @import { Thread, Trace } from "#viewer/trace.js" */
/** @import { Stop } from "#viewer/search.js" */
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
  /** @type {Track | "requests" | undefined} the timeline scrolls to its row, and clears this */
  toReveal;
  scrollTop = 0;
  /** @type {Map<string, string>} what else the address keeps, by names such as "flames.off" */
  notes = new Map();
  /** @type {((isBackwards: boolean) => string) | undefined} goes to the next matching frame */
  stepFlames;
  /** Which match Enter has gone to, such as "3 of 10". */
  progress = "";
  /** @type {{stop: Stop, selection: Selection | undefined} | undefined} */
  #lastMatch;
  /** @type {object | undefined} the latest search, which wins */
  #asked;
  #searching = Promise.resolve();

  /**
   * @param {Trace} trace
   * @param {Report} report
   * @param {Finding[] | undefined} findings
   * @param {Finding[]} tailFindings those of `why --tail`
   */
  constructor(trace, report, findings, tailFindings) {
    super();
    this.trace = trace;
    this.report = report;
    this.findings = findings;
    this.tailFindings = tailFindings;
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

  /**
   * @param {string} name
   * @param {string} value empty to forget it
   */
  note(name, value) {
    if (value === (this.notes.get(name) ?? "")) return;
    if (value) this.notes.set(name, value);
    else this.notes.delete(name);
    this.tell("note");
  }

  /** A jump is next, and Back should return here. */
  leave() {
    this.tell("leave");
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  jumpTo(from, to) {
    this.leave();
    this.view.flyTo(from, to);
  }

  zoomToSelection() {
    if (!this.selection) return;
    this.leave();
    this.view.frame(this.selection.start, this.selection.end);
  }

  /** @param {string} tab */
  showTab(tab) {
    if (tab !== this.tab) this.leave();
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

  /** @param {Request} request */
  goToRequest(request) {
    this.leave();
    this.reveal("requests");
    this.selectRequest(request);
    this.zoomToSelection();
  }

  /** @param {Track | "requests"} track */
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
    this.leave();
    if (thread) this.reveal(thread.spans);
    else this.showTab("timeline");
    this.view.frame(start, end);
    const span = await thread?.spans.spanAt((start + end) / 2);
    const part = span ? (span.end - span.start) / (end - start) : 0;
    if (part > 0.6 && part < 1.5 && !span?.isMixed) this.selectSpan(span);
    else this.select({ type: "range", start, end, threads: thread && [thread] });
  }

  /**
   * @param {string} query
   * @param {string} [key] of the subject that is meant, if not the best match
   */
  async find(query, key) {
    const asked = (this.#asked = { query, key });
    this.query = query;
    const text = query.trim();
    const search = text ? await Search.create(this.trace, text, key) : undefined;
    if (this.#asked !== asked) return;
    this.search = search;
    this.#lastMatch = undefined;
    this.progress = "";
    this.tell("search");
  }

  /** Scrolls the timeline to the row of the first match in view, or else of the first of all. */
  async revealMatch() {
    const { search } = this;
    const stop = await search?.next(this.view.goal.from, false);
    if (!stop || search !== this.search) return;
    this.toReveal = rowOf(stop);
    this.tell("view");
  }

  /**
   * Goes to the next match. Presses that come faster than matches are found each count.
   * @param {boolean} isBackwards
   */
  findNext(isBackwards) {
    this.#searching = this.#searching.then(async () => {
      if (this.tab === "flames") this.progress = this.stepFlames?.(isBackwards) ?? "";
      else await this.#selectNext(isBackwards);
      this.tell("progress");
    });
  }

  /** @param {boolean} isBackwards */
  async #selectNext(isBackwards) {
    const { search, selection } = this;
    const { from, to } = this.view.goal;
    const last = this.#lastMatch?.selection === selection ? this.#lastMatch?.stop : undefined;
    const here = selection && selection.type !== "range" ? selection.start : undefined;
    const stop = await search?.next(last ?? here ?? (isBackwards ? to : from), isBackwards);
    if (!stop || search !== this.search) return;
    const { start, end, span, request, thread } = stop;
    if (!last) this.leave();
    this.reveal(rowOf(stop));
    if (request) this.selectRequest(request);
    else if (span) this.selectSpan(span);
    else this.select({ type: "range", start, end, threads: thread && [thread] });
    this.#lastMatch = { stop, selection: this.selection };
    this.progress = stop.progress;
    if (start < from || end > to || end - start < (to - from) / 200)
      this.view.frame(start - 2 * (end - start), end + 2 * (end - start));
  }
}

/** @param {Stop} stop */
const rowOf = ({ span, thread }) => span?.track ?? thread?.spans ?? "requests";
