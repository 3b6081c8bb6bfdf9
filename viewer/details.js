// A span in words, for tooltips and for the panel under the timeline.
import { timeCell } from "#viewer/breakdown.js";
import { button, element, fields, swatch } from "#viewer/dom.js";
import { cpuOf, followCall, followWait, stackOf } from "#viewer/episodes.js";
import * as format from "#viewer/format.js";
import { stackList } from "#viewer/stack.js";
import { threadName } from "#viewer/trace.js";
import { Sums } from "#viewer/track.js";

/** @import { Child } from "#viewer/dom.js" */
/** @import { Session, SpanSelection } from "#viewer/session.js" */
/** @import { Thread, Trace } from "#viewer/trace.js" */
/** @import { Span } from "#viewer/track.js" */

const TOOLTIP_LINES = 6;
/** Linux's first error numbers, and those of sockets that programs often meet. */
const ERRORS = new Map([
  ..."EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT ENOTBLK EBUSY EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG ENOSPC ESPIPE EROFS EMLINK EPIPE"
    .split(" ")
    .map((name, i) => /** @type {[number, string]} */ ([i + 1, name])),
  [38, "ENOSYS"],
  [98, "EADDRINUSE"],
  [104, "ECONNRESET"],
  [107, "ENOTCONN"],
  [110, "ETIMEDOUT"],
  [111, "ECONNREFUSED"],
  [115, "EINPROGRESS"],
]);

/** @param {number} result */
function resultText(result) {
  if (result >= -516 && result <= -512) return "interrupted by a signal";
  if (result >= 2 ** 32) return `0x${result.toString(16)}`;
  return ERRORS.has(-result) ? `${result} ${ERRORS.get(-result)}` : String(result);
}

/**
 * @param {string} colour
 * @param {string} label
 * @param {string} figure
 */
export const title = (colour, label, figure) =>
  element("div", "title", swatch(colour), element("b", "", label), element("span", "", figure));

/**
 * @param {Session} session
 * @param {Span} span
 * @param {Thread | undefined} thread
 */
async function gather(session, span, thread) {
  const { trace } = session;
  const own = thread?.spans === span.track ? thread : undefined;
  const [call, wait, stack] = own
    ? await Promise.all([
        followCall(trace, span),
        followWait(trace, span),
        stackOf(trace, own, span),
      ])
    : [];
  const party = wait && trace.index.parties[wait.party];
  const fd = call?.fd !== undefined && call.fd >= 0 ? `fd ${call.fd}` : "";
  const result = call?.result === undefined ? "" : ` = ${resultText(call.result)}`;
  const isPart = call?.ns && call.ns > span.end - span.start;
  /** @type {[string, Child][]} */
  const pairs = [
    ["Thread", thread && threadName(thread)],
    ["Command", thread?.command && element("span", "command", thread.command)],
    ["Start", format.moment(span.start)],
    ["Syscall", call && `${call.syscall}(${fd})${result}`],
    ["Whole call", isPart ? format.duration(call.ns ?? 0) : ""],
    ["Woken by", party && trace.partyName(party)],
    [
      "Merged",
      span.isEntry &&
        span.track.id === trace.index.path?.track &&
        "short steps, perhaps of other threads too",
    ],
    ["Then queued", wait && span.end <= wait.ready && format.duration(wait.running - wait.ready)],
  ];
  const { colour, label } = trace.kinds[span.kind];
  return {
    head: title(colour, label, format.duration(span.end - span.start)),
    pairs,
    wait,
    party,
    stack,
  };
}

/**
 * @param {Session} session
 * @param {Span} span
 * @param {Thread | undefined} thread
 */
export async function describeSpan(session, span, thread) {
  const { head, pairs, stack } = await gather(session, span, thread);
  return [head, fields(pairs), stack && stackList(stack, TOOLTIP_LINES)];
}

/**
 * @param {string} heading
 * @param {Child[]} content
 */
export const column = (heading, ...content) =>
  element(
    "section",
    { class: "column", "aria-label": heading },
    element("h3", "", heading),
    content,
  );

/**
 * The largest first.
 * @param {Trace} trace
 * @param {Sums} sums
 */
function byLabel(trace, sums) {
  /** @type {Map<string, {colour: string, ns: number}>} */
  const totals = new Map();
  for (const [number, sum] of sums.kinds) {
    const { label, colour } = trace.kinds[number];
    totals.set(label, { colour, ns: sum.ns + (totals.get(label)?.ns ?? 0) });
  }
  return [...totals].sort(([, left], [, right]) => right.ns - left.ns);
}

/**
 * What had the CPU that a thread was queued for.
 * @param {Trace} trace
 * @param {{cpu: number, slices: number}} cpu
 * @param {Span} span
 */
async function rivalsColumn(trace, { cpu, slices }, { start, end }) {
  const sums = new Sums();
  await trace.track(slices).sum(start, end, sums);
  const rows = byLabel(trace, sums).map(([label, { colour, ns }]) =>
    element("tr", "", element("th", "", swatch(colour), label), timeCell(ns)),
  );
  return column(`On CPU ${cpu} meanwhile`, element("table", "list", rows));
}

/**
 * @param {Session} session
 * @param {SpanSelection} selection
 */
export async function spanPanel(session, { span, thread }) {
  const { trace } = session;
  const { head, pairs, wait, party, stack } = await gather(session, span, thread);
  const kind = trace.kinds[span.kind];
  const isQueued = kind.state === "runqueue";
  const cpu =
    thread && (await cpuOf(trace, thread, isQueued ? span.end : (wait?.running ?? span.start)));
  const waker = party && trace.threads[party.thread];
  const wakerStack = party && party.stack >= 0 && (await trace.stacks())[party.stack];
  /** @type {(label: string, other: Thread, time: number) => Child} */
  const link = (label, other, time) =>
    button(label, async () => {
      session.leave();
      session.reveal(other.spans);
      session.selectSpan(await other.spans.spanAt(time));
    });
  const absent =
    kind.state === "blocked" ? "None was taken: see --stack-min." : "No sample fell in it.";
  const facts = [
    fields([...pairs, [wait || isQueued ? "Then ran on" : "On", cpu && `CPU ${cpu.cpu}`]]),
    waker && wait && link("Go to the waker", waker, wait.ready - 0.5),
    kind.state === "thread" && link("Go to the thread", trace.threads[kind.subject], span.start),
  ];
  return {
    head,
    columns: [
      column("Details", ...facts),
      isQueued && cpu && (await rivalsColumn(trace, cpu, span)),
      thread &&
        !isQueued &&
        column("Stack", stack ? stackList(stack) : element("p", "muted", absent)),
      wakerStack && column("The waker's stack", stackList(wakerStack)),
    ],
  };
}

/**
 * What lies in a pixel that holds more than one span.
 * @param {Trace} trace
 * @param {Sums} sums
 * @param {number} ns
 */
export function describeMixture(trace, sums, ns) {
  const lines = byLabel(trace, sums)
    .slice(0, TOOLTIP_LINES)
    .map(([label, sum]) => title(sum.colour, label, format.share(sum.ns / ns)));
  return [
    ...lines,
    element("p", "muted", `of ${format.duration(ns)}. Zoom in with W for the spans.`),
  ];
}
