// The timeline's rows, in groups that fold.
import { clamp } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { hueOf } from "#viewer/palette.js";

/** @import { Session } from "#viewer/session.js" */
/** @import { Request } from "#viewer/request.js" */
/** @import { Thread, Trace } from "#viewer/trace.js" */
/** @import { Track } from "#viewer/track.js" */
/**
 * @typedef {object} Row
 * @property {"group" | "path" | "request" | "more" | "cpu" | "thread" | "marks" | "instants"} type
 * @property {string} label
 * @property {string} note
 * @property {number} top
 * @property {number} height
 * @property {Track[]} tracks
 * @property {string} [colour]
 * @property {Thread} [thread]
 * @property {Request} [request] whichever it shows just now
 * @property {Row[]} [members]
 * @property {boolean} [isFolded]
 * @property {boolean} [isIdle]
 */

const HEIGHTS = {
  group: 24,
  path: 24,
  request: 20,
  more: 18,
  cpu: 24,
  thread: 26,
  marks: 18,
  instants: 14,
};
const IDLE_HEIGHT = 18;
const TALLEST_THREAD = 110;
/** "more…" goes from each to the next. */
const REQUEST_ROWS = [4, 20, 200];
const UNFOLDED_CPUS = 8;

/**
 * @param {Row["type"]} type
 * @param {string} label
 * @param {Partial<Row>} more
 * @returns {Row}
 */
const row = (type, label, more = {}) => ({
  type,
  label,
  note: "",
  top: 0,
  height: 0,
  tracks: [],
  ...more,
});

/**
 * @param {Trace} trace
 * @param {Thread} thread
 * @param {boolean} isIdle
 */
function threadRows(trace, thread, isIdle) {
  const own = { note: String(thread.tid), colour: hueOf(thread.number), thread, isIdle };
  const marks = thread.marks.map(({ track, is_instant }, depth) =>
    row(is_instant ? "instants" : "marks", depth ? "" : "marks", {
      tracks: [trace.track(track)],
      thread,
    }),
  );
  return [row("thread", thread.comm, { ...own, tracks: [thread.spans] }), ...marks];
}

/**
 * The busiest process first. Within one, the threads that did any real work come before the rest.
 * @param {Session} session
 */
function processGroups({ trace, report, idle }) {
  const idleTids = new Set(idle.map(({ tid }) => tid));
  const cpuNs = new Map(report.threads.map((thread) => [thread.tid, thread.cpu_ns]));
  /** @param {Thread} thread */
  const work = (thread) => cpuNs.get(thread.tid) ?? 0;
  /** @type {Map<number, Thread[]>} */
  const processes = new Map();
  for (const thread of [...trace.threads].sort((left, right) => work(right) - work(left))) {
    const threads = processes.get(thread.pid) ?? [];
    processes.set(thread.pid, threads);
    threads.push(thread);
  }
  /** @type {Row[]} */
  const groups = [];
  for (const [pid, threads] of processes) {
    const least = work(threads[0]) / 100;
    threads.sort((a, b) => Number(work(b) >= least) - Number(work(a) >= least) || a.tid - b.tid);
    const members = threads.flatMap((thread) =>
      threadRows(trace, thread, idleTids.has(thread.tid)),
    );
    const last = groups.at(-1);
    const note = `process ${pid}, ${format.counted(threads.length, "thread")}`;
    if (threads.length > 1 || processes.size === 1)
      groups.push(row("group", threads[0].process, { note, members }));
    else if (last && !last.note) last.members?.push(...members);
    else groups.push(row("group", "Processes", { members }));
  }
  return groups;
}

/** @param {number} step an index of REQUEST_ROWS */
function requestRows(step) {
  const more = row("more", step + 1 < REQUEST_ROWS.length ? "more…" : "fewer");
  return [...Array.from({ length: REQUEST_ROWS[step] }, () => row("request", "")), more];
}

/** @param {Trace} trace */
function leadingGroups(trace) {
  const { cpus, path } = trace.index;
  const cpuRows = cpus.map(({ cpu, slices, irqs }) =>
    row("cpu", `CPU ${cpu}`, { tracks: [trace.track(slices), trace.track(irqs)] }),
  );
  const groups = [
    row("group", "CPUs", { members: cpuRows, isFolded: cpus.length > UNFOLDED_CPUS }),
  ];
  if (trace.requests.segments.length)
    groups.push(row("group", "Requests", { note: "the slowest in view", members: requestRows(0) }));
  if (path) {
    const members = [row("path", `of ${path.comm}`, { tracks: [trace.track(path.track)] })];
    groups.push(row("group", "Critical path", { members }));
  }
  return groups;
}

export class Rows {
  /** @type {Row[]} those that are not folded away, from the top */
  shown = [];
  /** @type {Map<Thread, Row>} of those shown */
  ofThread = new Map();
  height = 0;
  #foldedAtFirst;

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.groups = [...leadingGroups(session.trace), ...processGroups(session)];
    this.requests = this.groups.find(({ members }) => members?.[0]?.type === "request");
    this.#foldedAtFirst = this.groups.map(({ isFolded }) => Boolean(isFolded));
  }

  /** Folds the groups as the session's notes say. */
  restore() {
    const { notes } = this.session;
    const turned = new Set(notes.get("rows.folds")?.split("-").map(Number));
    this.groups.forEach((group, i) => (group.isFolded = this.#foldedAtFirst[i] !== turned.has(i)));
    const step = Math.max(0, REQUEST_ROWS.indexOf(Number(notes.get("rows.requests"))));
    if (this.requests) this.requests.members = requestRows(step);
  }

  #note() {
    const turned = this.groups.flatMap(({ isFolded }, i) =>
      Boolean(isFolded) === this.#foldedAtFirst[i] ? [] : i,
    );
    const requests = (this.requests?.members?.length ?? 0) - 1;
    this.session.note("rows.folds", turned.join("-"));
    this.session.note("rows.requests", requests > REQUEST_ROWS[0] ? String(requests) : "");
  }

  /**
   * A few working threads grow to fill the room.
   * @param {number} room
   */
  arrange(room) {
    this.shown = this.groups.flatMap((group) => [
      group,
      ...((!group.isFolded && group.members) || []),
    ]);
    const threads = this.shown.filter(({ type }) => type === "thread");
    const growing = new Set(threads.filter(({ isIdle }) => !isIdle));
    /** @param {Row} shown */
    const least = ({ type, isIdle }) => (isIdle ? IDLE_HEIGHT : HEIGHTS[type]);
    const spare = room - this.shown.reduce((sum, shown) => sum + least(shown), 0);
    const growth = clamp(Math.floor(spare / growing.size), 0, TALLEST_THREAD - HEIGHTS.thread);
    this.height = 0;
    for (const shown of this.shown) {
      shown.top = this.height;
      shown.height = least(shown) + (growing.has(shown) ? growth : 0);
      this.height += shown.height;
    }
    this.ofThread = new Map(threads.map((shown) => [/** @type {Thread} */ (shown.thread), shown]));
  }

  /** @param {Row} control a group's row folds or unfolds it, and "more" changes its length */
  press(control) {
    const group = this.groups.find(({ members }) => members?.includes(control));
    if (!group?.members) control.isFolded = !control.isFolded;
    else
      group.members = requestRows(
        (REQUEST_ROWS.indexOf(group.members.length - 1) + 1) % REQUEST_ROWS.length,
      );
    this.#note();
  }

  /**
   * Unfolds the group that has the track's row, and returns that.
   * @param {Track | "requests"} track
   */
  unfold(track) {
    for (const group of this.groups) {
      const found = group.members?.find((member) =>
        track === "requests" ? member.type === "request" : member.tracks.includes(track),
      );
      if (!found) continue;
      group.isFolded = false;
      this.#note();
      return found;
    }
  }

  /**
   * @param {number} top
   * @param {number} bottom
   */
  between(top, bottom) {
    return this.shown.filter((shown) => shown.top <= bottom && shown.top + shown.height > top);
  }
}
