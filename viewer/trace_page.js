// The page of one trace.
import { followAddress } from "#viewer/address.js";
import { button, element, fill } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { header } from "#viewer/header.js";
import { helpDialog, listenToKeys } from "#viewer/keys.js";
import { Panel } from "#viewer/panel.js";
import { Pointer } from "#viewer/pointer.js";
import { requestsTab } from "#viewer/requests_tab.js";
import { searchBox } from "#viewer/search_box.js";
import { Session } from "#viewer/session.js";
import { sidebar } from "#viewer/sidebar.js";
import { connectionsTab, flamesTab, latencyTab, syscallsTab, threadsTab } from "#viewer/tabs.js";
import { Timeline } from "#viewer/timeline.js";
import { hideTooltip } from "#viewer/tooltip.js";
import { Trace } from "#viewer/trace.js";

/** @import { Child } from "#viewer/dom.js" */
/** @type {Record<string, {label: string, build?: (session: Session) => Promise<Child[]>}>} */
const TABS = {
  timeline: { label: "Timeline" },
  requests: { label: "Requests", build: requestsTab },
  flames: { label: "Flame graphs", build: flamesTab },
  latency: { label: "Latency", build: latencyTab },
  syscalls: { label: "Syscalls", build: syscallsTab },
  threads: { label: "Threads", build: threadsTab },
  connections: { label: "Connections", build: connectionsTab },
};

/**
 * A tab's content is made when it is first shown, and again if another has changed its notes.
 * @param {Session} session
 * @param {Element[]} timeline
 */
function tabs(session, timeline) {
  const all = Object.entries(TABS).map(([name, { label, build }]) => ({
    name,
    build,
    /** @type {string | undefined} as they were when it was last in view */
    notes: undefined,
    control: button(label, () => session.showTab(name), { role: "tab" }),
    pane: element(
      "div",
      { class: build ? "pane sheet" : "pane", role: "tabpanel", hidden: true },
      build ? [] : timeline,
    ),
  }));
  /** @param {string} name */
  const notesOf = (name) =>
    JSON.stringify([...session.notes].filter(([key]) => key.startsWith(`${name}.`)).sort());
  session.on("note", () => {
    const tab = all.find(({ name }) => name === session.tab);
    if (tab) tab.notes = notesOf(tab.name);
  });
  session.on("tab", () => {
    if (!Object.hasOwn(TABS, session.tab)) session.tab = "timeline";
    hideTooltip();
    for (const tab of all) {
      tab.pane.hidden = tab.name !== session.tab;
      tab.control.setAttribute("aria-selected", String(!tab.pane.hidden));
      if (tab.pane.hidden || !tab.build || tab.notes === notesOf(tab.name)) continue;
      tab.notes = notesOf(tab.name);
      tab.build(session).then((content) => fill(tab.pane, content));
    }
  });
  return { controls: all.map((tab) => tab.control), panes: all.map((tab) => tab.pane) };
}

/**
 * @param {string} target as it was given to record
 * @param {{comm: string}[]} processes the busiest first
 */
function titleOf(target, processes) {
  if (target.startsWith("-- ")) return target.replace(/^-- (\S*\/)?/, "");
  if (target === "-a") return "the whole machine";
  const count = target.startsWith("-p ") ? target.split(",").length : 1;
  const names = [...new Set(processes.map(({ comm }) => comm))].slice(0, count);
  const words = target.replace(/^-p /, count > 1 ? "processes " : "process ").replace(/^--/, "");
  return [...names, words].filter(Boolean).join(", ") || "trace";
}

/** @param {import("#viewer/types.js").Index} index */
function factsOf({ window_ns, start_ns, events, lost_events, wall_start_ns, facts, cpus }) {
  const date = new Date(wall_start_ns / 1e6).toISOString().slice(0, 19).replace("T", " ");
  return [
    format.duration(window_ns) + (start_ns ? ` from ${format.moment(start_ns, 1e6)}` : ""),
    format.counted(events, "event"),
    lost_events ? `${format.count(lost_events)} lost` : "none lost",
    format.counted(cpus.length, "CPU"),
    wall_start_ns ? `${date} UTC` : "",
    facts.host,
    facts.kernel,
  ];
}

/**
 * @param {import("#viewer/types.js").Index} index
 * @param {import("#viewer/store.js").Documents} documents
 * @param {Element} app
 */
export async function showTrace(index, documents, app) {
  const [report, why, tail] = await Promise.all(
    ["report", "why", "why --tail"].map((name) => documents.get(name)),
  );
  const session = new Session(
    new Trace(index, documents),
    report,
    why?.findings,
    tail?.findings ?? [],
  );
  const timeline = new Timeline(session);
  const { controls, panes } = tabs(session, [timeline.node, new Panel(session).node]);
  const { input, found } = searchBox(session);
  const help = helpDialog();
  const helpButton = button("?", () => help.showModal(), {
    class: "icon",
    title: "Keys (?)",
    "aria-label": "Keys",
  });
  const nav = element("nav", "", element("div", { role: "tablist" }, controls));

  fill(app, [
    header(titleOf(index.facts.target, report.processes), factsOf(index), input, helpButton),
    element("div", "body", sidebar(session), element("main", "", nav, found, panes)),
    help,
  ]);
  listenToKeys(timeline, new Pointer(timeline), input, help);
  await followAddress(session);
}
