// What the page opens on: the findings, and where the time went.
import { breakdown, stateBar } from "#viewer/breakdown.js";
import { captioned, card, element, fields } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { stackList } from "#viewer/stack.js";
import { unitOf } from "#viewer/store.js";

/** @import { Child } from "#viewer/dom.js" */
/** @import { Session } from "#viewer/session.js" */
/** @import { Finding } from "#viewer/types.js" */

const NAMED_ENDPOINTS = 3;
const THREAD_ROWS = 10;
const STACK_FRAMES = 6;
const LIGHT =
  "A light trace: user and kernel time are estimates, and both are blue on the timeline. It has only the syscalls that waited.";
const SUMMARISED_STRETCHES = 3;

/** @param {Finding} finding */
function evidenceFields({ evidence, code }) {
  /** @type {(key: string, value: any) => Child} */
  const show = (key, value) => {
    if (typeof value === "number") return format.figure(unitOf(evidence, key), value);
    if (!Array.isArray(value)) return typeof value === "string" && value;
    if (!value.length || typeof value[0] !== "string") return undefined;
    return unitOf(evidence, key) === "stack"
      ? stackList({ user: value, kernel: [], own: value.indexOf(code?.function) }, STACK_FRAMES)
      : value.join(", ");
  };
  return fields(
    Object.entries(evidence).map(([key, value]) => [format.heading(key), show(key, value)]),
  );
}

/**
 * @param {Session} session
 * @param {Finding} finding
 * @param {number} rank
 */
function findingCard(session, finding, rank) {
  const { kind, summary, advice, command, evidence, endpoints, code } = finding;
  const cost_ns = finding.latency_ns || finding.cost_ns;
  const { worst_start_ns: start, worst_duration_ns: length, worst_tid: tid } = evidence;
  const onclick = () => {
    for (const other of document.querySelectorAll(".finding"))
      other.classList.toggle("open", other === node);
    if (length) session.goTo(start, start + length, session.trace.threadAt(tid, start));
  };
  const name = format.heading(kind).replace(/\b(cpu|tcp|io|gc)\b/, (word) => word.toUpperCase());
  const node = element("article", "finding", [
    element("button", { type: "button", onclick }, [
      element("span", "title", [
        element("span", "rank", String(rank + 1)),
        element("b", "", name[0].toUpperCase() + name.slice(1)),
        element(
          "span",
          {
            class: "cost",
            title: finding.latency_ns
              ? "What it added to all requests together"
              : "What it cost all threads together",
            "data-value": cost_ns,
          },
          format.duration(cost_ns),
          element("span", "muted", " in all"),
        ),
      ]),
      element("span", "summary", summary),
      endpoints.length > 0 &&
        element("span", "muted", endpoints.slice(0, NAMED_ENDPOINTS).join(", ")),
      code?.line
        ? element("span", "muted", `${code.function}, ${code.file.split("/").at(-1)}:${code.line}`)
        : undefined,
      length > 0 &&
        element(
          "span",
          "link",
          `Worst moment: ${format.duration(length)} at ${format.moment(start, 1e6)} →`,
        ),
    ]),
    element("div", "advice", [
      element("p", "", advice),
      command && element("code", "", command),
      element("details", "", element("summary", "", "Evidence"), evidenceFields(finding)),
    ]),
  ]);
  return node;
}

/**
 * Those of the tail come last, unless they only repeat one of the others.
 * @param {Session} session
 */
function findingsCards(session) {
  const { findings, trace } = session;
  const tail = session.tailFindings.filter(
    ({ kind, endpoints }) =>
      !findings?.some((other) => other.kind === kind && other.endpoints.includes(endpoints[0])),
  );
  const nothing = findings
    ? "Nothing found: no cause takes a real share of the time."
    : "Finding causes needs events that this trace lacks.";
  /** @param {Finding[]} list */
  const cards = (list) =>
    element(
      "div",
      "",
      list.map((one, rank) => findingCard(session, one, rank)),
    );
  const { p50_ns, p99_ns } = trace.index.requests;
  const spread = `p50 ${format.duration(p50_ns)}, p99 ${format.duration(p99_ns)}`;
  return [
    findings?.length
      ? card("Findings", cards(findings))
      : !tail.length && card("Findings", element("p", "quiet", nothing)),
    tail.length > 0 && captioned("The slowest 1% of requests", spread, cards(tail)),
  ];
}

/** @param {Session} session */
function threadsCard(session) {
  const { report, trace } = session;
  const rows = report.threads.slice(0, THREAD_ROWS).map((row) => {
    const onclick = () => {
      const thread = trace.threadAt(row.tid, trace.start);
      if (!thread) return;
      session.leave();
      session.reveal(thread.spans);
      session.select({
        type: "range",
        start: thread.start_ns,
        end: thread.end_ns,
        threads: [thread],
      });
    };
    return element("button", { type: "button", class: "thread-line", onclick }, [
      element("span", "name", row.comm),
      stateBar(row),
      element("span", { class: "muted", title: "On a CPU" }, format.duration(row.cpu_ns)),
    ]);
  });
  return rows.length > 1 && card("Busiest threads", rows);
}

/** @param {Session} session */
function summarisedNotice(session) {
  const { trace } = session;
  const { summarised } = trace.index;
  if (!summarised.length) return;
  const edges = [
    trace.start,
    ...summarised.flatMap((part) => [part.start_ns, part.end_ns]),
    trace.end,
  ];
  const whole = [];
  for (let i = 0; i < edges.length; i += 2)
    if (edges[i + 1] > edges[i]) whole.push({ from: edges[i], to: edges[i + 1] });
  whole.sort((left, right) => right.to - right.from - (left.to - left.from));
  const ns = summarised.reduce((sum, part) => sum + part.end_ns - part.start_ns, 0);
  const links = whole.slice(0, SUMMARISED_STRETCHES).map(({ from, to }) =>
    element(
      "button",
      {
        type: "button",
        class: "link",
        onclick: () => {
          session.showTab("timeline");
          session.jumpTo(from, to);
        },
      },
      `Full detail: ${format.moment(from, 1e6)} to ${format.moment(to, 1e6)} →`,
    ),
  );
  const text =
    `Not every span fits in this page, so ${format.duration(ns)} of the timeline is summarised (dotted in the overview). ` +
    "Findings and totals still count everything. For other detail, use view's --from and --to, or --around.";
  return element("div", { class: "notice", role: "note" }, text, links);
}

/** @param {Session} session */
export function sidebar(session) {
  const { trace, report } = session;
  const { threads } = report;
  const caption = `${format.duration(report.total.lifetime_ns)} in ${format.counted(threads.length, "thread")}`;
  const idle = `Includes ${format.duration(session.idleNs)} of ${format.counted(session.idle.length, "idle thread")}.`;
  const time = captioned(
    "Where the time went",
    caption,
    breakdown(report.total),
    trace.index.is_light && element("p", "muted footnote", LIGHT),
    session.idleNs > report.total.lifetime_ns / 10 && element("p", "muted footnote", idle),
  );
  return element("aside", "", [
    ...trace.index.warnings.map((warning) =>
      element("p", { class: "notice", role: "note" }, warning),
    ),
    summarisedNotice(session),
    ...findingsCards(session),
    time,
    threadsCard(session),
  ]);
}
