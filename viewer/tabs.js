// The tabs beside the timeline. They show the tools' own results.
import { stateBar } from "#viewer/breakdown.js";
import { captioned, card, choices, element, fill } from "#viewer/dom.js";
import { Flame, treeOf } from "#viewer/flame.js";
import * as format from "#viewer/format.js";
import { Heatmap } from "#viewer/heatmap.js";
import { histogram } from "#viewer/histogram.js";
import { REASONS } from "#viewer/palette.js";
import { progressOf } from "#viewer/search.js";
import { field, sortableTable } from "#viewer/table.js";
import { wholeTotals } from "#viewer/totals.js";

/** @import { Heat } from "#viewer/heatmap.js" */
/** @import { Session } from "#viewer/session.js" */
/** @import { Column } from "#viewer/table.js" */
/** @import { Hist } from "#viewer/types.js" */

const SYSCALL_HISTOGRAMS = 6;
/** @type {Record<string, string>} */
const HEAT_TITLES = {
  requests: "Requests",
  syscalls: "Syscalls",
  runqueue: "Run queue",
  blocked: "Blocked",
};
const LATENCY_FIELDS = ["total_ns", "p50_ns", "p90_ns", "p99_ns", "max_ns"].map((key) =>
  field(`latency.${key}`),
);

/**
 * Zooms to the next matching frame, and says which that is.
 * @param {Flame[]} flames
 * @param {boolean} isBackwards
 */
function zoomToNext(flames, isBackwards) {
  const stops = flames.flatMap((flame) => flame.found.map((node) => ({ flame, node })));
  if (!stops.length) return "in no frame";
  const last = stops.findIndex(({ flame, node }) => flame.focus === node);
  const index = ((isBackwards ? Math.max(last, 0) - 1 : last + 1) + stops.length) % stops.length;
  const { flame, node } = stops[index];
  for (const other of flames) other.zoom(other === flame ? node : other.root);
  flame.reveal();
  return `frame ${progressOf(index, stops.length)}`;
}

/** @param {Session} session */
export async function flamesTab(session) {
  const { blocked, running } = await wholeTotals(session.trace, session.report);
  const hasStacks = session.trace.documents.names.includes("offcputime");
  const hasSamples = session.trace.documents.names.includes("profile");
  const graphs = [
    {
      name: "on",
      title: "On CPU",
      sites: running,
      what: "sampled",
      absent: hasSamples
        ? "No sample found a traced thread running."
        : "This trace has no samples. Record them with --sample 99.",
    },
    {
      name: "off",
      title: "Off CPU",
      sites: blocked,
      what: "blocked",
      absent: hasStacks ? "No thread was blocked." : "This trace has no stacks of waits.",
    },
  ];
  /** @type {Flame[]} */
  const flames = [];
  session.stepFlames = (isBackwards) => zoomToNext(flames, isBackwards);
  return graphs.map(({ name, title, sites, what, absent }) => {
    if (!sites.length) return card(title, element("p", "muted", absent));
    const flame = new Flame(treeOf(sites)).mark(session.query);
    flames.push(flame);
    flame.keepZoom(session, `flames.${name}`);
    session.on("search", () => flame.mark(session.query));
    const caption = `${format.duration(flame.root.values[0])} ${what}. User code is blue and the kernel green; click to zoom.`;
    return captioned(title, caption, flame.node);
  });
}

/**
 * @param {Session} session
 * @returns {Promise<[string, Hist | undefined][]>}
 */
async function histogramsOf({ trace: { documents, index } }) {
  const names = [
    "runqlat",
    "cpudist",
    "transport-latency",
    "biolatency",
    "uring-latency",
    "offcputime",
    "syscall-latency",
  ];
  const [queue, slices, transport, disk, uring, blocked, calls] = await Promise.all(
    names.map((name) => documents.get(name)),
  );
  /** @type {{reason: keyof REASONS, latency: Hist}[]} */
  const reasons = blocked?.reasons ?? [];
  /** @type {{name: string, latency: Hist}[]} */
  const syscalls = calls?.syscalls.slice(0, SYSCALL_HISTOGRAMS) ?? [];
  return Object.entries({
    Requests: index.requests,
    "Run queue": queue?.latency,
    "On a CPU at a stretch": slices?.latency,
    "Socket reads": transport?.read,
    "Socket writes": transport?.write,
    "Disk requests": disk?.latency,
    "io_uring requests": uring?.latency,
    ...Object.fromEntries(
      reasons.map(({ reason, latency }) => [`Blocked: ${REASONS[reason]}`, latency]),
    ),
    ...Object.fromEntries(syscalls.map(({ name, latency }) => [`Syscall: ${name}`, latency])),
  });
}

/** @param {Session} session */
export async function latencyTab(session) {
  /** @type {Heat[]} */
  const heats = (await session.trace.documents.get("heatmaps")).heatmaps;
  const heatmap = new Heatmap(session);
  const switcher = choices(
    heats.map(({ name }) => HEAT_TITLES[name]),
    (index) => {
      heatmap.show(heats[index]);
      session.note("latency.map", index ? heats[index].name : "");
    },
    Math.max(
      0,
      heats.findIndex(({ name }) => name === session.notes.get("latency.map")),
    ),
  );
  const cards = (await histogramsOf(session)).map(([title, hist]) =>
    hist?.count ? card(title, histogram(hist)) : undefined,
  );
  const caption = "A stronger colour means more of them. Click to go to the slowest in a cell.";
  return [
    heats.length > 0 && captioned("Latency over time", caption, switcher, heatmap.node),
    element("div", "cards", cards),
  ];
}

/** @param {Session} session */
export async function syscallsTab(session) {
  /** @type {{name: string, latency: Hist}[]} */
  const syscalls = (await session.trace.documents.get("syscall-latency"))?.syscalls ?? [];
  if (!syscalls.length)
    return [
      card(
        "Syscalls",
        element(
          "p",
          "muted",
          session.trace.index.is_light
            ? "Syscalls are not timed with --light."
            : "This trace has no syscalls.",
        ),
      ),
    ];
  const chosen = element("div", "beside");
  /** @param {{name: string, latency: Hist}} row */
  const choose = ({ name, latency }) => {
    const find = () => {
      session.showTab("timeline");
      session.find(name, `syscall:${name}`).then(() => session.revealMatch());
    };
    session.note("syscalls.name", name === syscalls[0].name ? "" : name);
    const link = element(
      "button",
      { type: "button", class: "link", onclick: find },
      "Highlight it on the timeline →",
    );
    fill(chosen, card(`Syscall: ${name}`, histogram(latency), link));
  };
  const first =
    syscalls.find(({ name }) => name === session.notes.get("syscalls.name")) ?? syscalls[0];
  choose(first);
  const columns = [
    field("name", "syscall"),
    field("latency.count", "calls"),
    field("errors"),
    ...LATENCY_FIELDS,
  ];
  const caption = "From entry to exit, waiting included.";
  return [
    element(
      "div",
      "split",
      captioned(
        "Syscalls",
        caption,
        sortableTable(columns, syscalls, { onChoose: choose, chosen: first }),
      ),
      chosen,
    ),
  ];
}

/** @param {Session} session */
export async function threadsTab(session) {
  const { report, trace } = session;
  const states = ["user", "syscall", "fault", "irq", "runqueue", "blocked", "unknown"]
    .filter((state) => state !== "unknown" || report.total.time_ns.unknown)
    .map((state) => field(`time_ns.${state}`));
  const bar = {
    ...field("cpu_ns", "states"),
    show: (/** @type {number} */ _, /** @type {any} */ row) => stateBar(row),
  };
  const columns = [
    field("comm", "thread"),
    field("pid"),
    field("tid"),
    bar,
    field("lifetime_ns"),
    ...states,
    field("syscalls"),
    field("faults"),
  ];
  const table = sortableTable(columns, report.threads, {
    onChoose: ({ tid }) => {
      const thread = trace.threadAt(tid, trace.start);
      if (thread) session.goTo(thread.start_ns, thread.end_ns, thread);
    },
  });
  /** @type {any} */
  const { wakers, interrupts } = report;
  const waker = {
    heading: "waker",
    value: (/** @type {any} */ row) =>
      row.context === "thread" ? row.waker_comm : `[${row.context}]`,
  };
  const wakerColumns = [
    waker,
    field("comm", "woke"),
    field("count", "times"),
    field("blocked_ns", "after waiting"),
  ];
  const { summary: causes, commands = [] } = (await trace.documents.get("path")) ?? {};
  const causeColumns = [
    field("share"),
    field("total_ns", "time"),
    field("comm", "thread"),
    field("what"),
    field("holds_up"),
  ];
  const commandColumns = [
    field("share"),
    field("total_ns", "time"),
    field("cpu_ns", "on CPU"),
    field("pid"),
    { ...field("command"), show: (/** @type {string} */ line) => element("span", "command", line) },
  ];
  /** @param {{longest_start_ns: number, longest_ns: number, tid: number}} cause */
  const follow = ({ longest_start_ns: start, longest_ns, tid }) =>
    session.goTo(start, start + longest_ns, trace.threadAt(tid, start));
  const caption = `What ${trace.index.path?.comm} waited for. Click for the longest stretch.`;
  return [
    card("Threads", table),
    trace.index.path &&
      captioned(
        "Critical path",
        caption,
        sortableTable(causeColumns, causes, { onChoose: follow, firstRows: 10 }),
      ),
    commands.length > 1 &&
      card(
        "Commands on the path",
        sortableTable(commandColumns, commands, { onChoose: follow, firstRows: 10 }),
      ),
    element("div", "cards", [
      wakers.length > 0 && card("Wakers", sortableTable(wakerColumns, wakers)),
      interrupts.length > 0 &&
        card(
          "Interrupts",
          sortableTable([field("name", "interrupt"), field("total_ns")], interrupts),
        ),
    ]),
  ];
}

/**
 * @param {string} address
 * @param {number} port
 */
const endpoint = (address, port) => `${address.includes(":") ? `[${address}]` : address}:${port}`;

/** @param {{has_failed: boolean, is_start_cut: boolean, is_end_cut: boolean}} connection */
function stateOf({ has_failed, is_start_cut, is_end_cut }) {
  if (has_failed) return "refused or unanswered";
  return (is_start_cut ? "began earlier, " : "") + (is_end_cut ? "still open" : "closed");
}

/** @param {Session} session */
export async function connectionsTab(session) {
  const { connections = [], destinations = [] } =
    (await session.trace.documents.get("tcplife")) ?? {};
  if (!connections.length)
    return [card("Connections", element("p", "muted", "This trace has no TCP connections."))];
  const traffic = [field("tx_bytes", "sent"), field("rx_bytes", "received")];
  /** @type {Column<any>[]} */
  const placeColumns = [
    field("direction"),
    { heading: "address", value: (row) => endpoint(row.address, row.port) },
    field("count", "connections"),
    field("failed"),
    ...traffic,
    field("mean_ns", "mean life"),
  ];
  /** @type {Column<any>[]} */
  const columns = [
    field("comm", "process"),
    field("pid"),
    { heading: "local", value: (row) => endpoint(row.laddr, row.lport) },
    { heading: "remote", value: (row) => endpoint(row.raddr, row.rport) },
    { heading: "state", value: stateOf },
    ...traffic,
    field("start_ns"),
    field("duration_ns"),
  ];
  const table = sortableTable(columns, connections, {
    onChoose: ({ start_ns, duration_ns }) =>
      session.goTo(start_ns, start_ns + duration_ns, undefined),
  });
  const caption = `${format.counted(connections.length, "TCP connection")}. Click to see one's time.`;
  return [
    card("Destinations", sortableTable(placeColumns, destinations, { firstRows: 10 })),
    captioned("Connections", caption, table),
  ];
}
