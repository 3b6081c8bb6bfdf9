// The page of a comparison: both sides, what changed, and differential flame graphs.
import { partsOf, stateBar } from "#viewer/breakdown.js";
import { captioned, card, choices, element, fill, swatch } from "#viewer/dom.js";
import { Flame, FlameNode } from "#viewer/flame.js";
import * as format from "#viewer/format.js";
import { header } from "#viewer/header.js";
import { blend, colour, toggleTheme } from "#viewer/palette.js";
import { field, sortableTable } from "#viewer/table.js";

/** @import { Style } from "#viewer/flame.js" */
/**
 * @typedef {object} Change
 * @property {string} section its prefix in the names of metrics
 * @property {string} name
 * @property {"ns" | "bytes" | "count"} unit
 * @property {number} before
 * @property {number} after
 * @property {number} noise
 * @property {boolean} significant
 * @property {boolean} doubtful it is large, but may be noise
 * @property {"better" | "worse" | ""} verdict
 * @property {string[]} stack
 */

/** @type {Record<string, string>} */
const TOTAL_TITLES = {
  cpu_ns: "CPU time",
  switches: "context switches",
  bytes: "bytes read and written",
  p50_ns: "latency p50",
  p99_ns: "latency p99",
  requests_per_second: "requests a second",
  duration_ns: "start to exit",
};
const FIRST_ROWS = 12;
const SECTIONS = {
  finding_ns: "Findings",
  endpoint_ns: "Latency by endpoint",
  endpoint_requests: "Requests by endpoint",
  calls: "Syscalls",
  syscall_cpu_ns: "CPU time in syscalls",
  thread_cpu_ns: "CPU time by thread",
  function_ns: "Sampled CPU time by function",
  bytes: "Bytes by kind of descriptor",
  connections: "New connections by peer",
  peer_bytes: "Bytes by peer",
};
/** @type {Record<string, string>} those too that have no table of their own */
const ALL_SECTIONS = {
  ...SECTIONS,
  "": "Totals",
  time_ns: "Time by state",
  blocked_ns: "Blocked time",
  cpu_stack_ns: "Sampled stack",
  wait_stack_ns: "Waits' stack",
};
const UNITS = { ns: format.duration, bytes: format.size, count: format.count };

/** @param {{before: number, after: number}} change */
function changeText({ before, after }) {
  if (before === after) return "same";
  if (!before || !after) return before ? "gone" : "new";
  const factor = after / before;
  if (factor >= 3) return `${factor.toFixed(factor < 100 ? 1 : 0)}×`;
  return `${factor > 1 ? "+" : "−"}${format.share(Math.abs(factor - 1))}`;
}

/** @param {Change} change */
function badge(change) {
  const rises = change.after > change.before;
  const isBad = change.verdict ? change.verdict === "worse" : rises;
  const noise = `noise: ±${UNITS[change.unit](change.noise)}`;
  const attributes = {
    class: `badge ${change.significant ? (isBad ? "worse" : "better") : ""}`,
    title: noise,
  };
  return element(
    "span",
    attributes,
    change.significant && (rises ? "▲ " : "▼ "),
    changeText(change),
  );
}

/** @param {Change} change */
function totalTile(change) {
  const show = UNITS[change.unit];
  const { name, before, after, significant, verdict } = change;
  return element("div", { class: "tile", "data-key": name }, [
    element("h3", "", TOTAL_TITLES[name] ?? format.heading(name)),
    element(
      "p",
      "",
      element("span", { "data-value": before }, show(before)),
      " → ",
      element("b", { "data-value": after }, show(after)),
    ),
    element("p", "muted", badge(change), significant ? verdict || "changed" : "within noise"),
  ]);
}

/** @type {(value: number, change: Change) => string} */
const showFigure = (value, change) => UNITS[change.unit](value);
/** @param {Change} change */
const difference = (change) => change.after - change.before;

/** @type {import("#viewer/table.js").Column<Change>[]} */
const FIGURE_COLUMNS = [
  { heading: "before", value: (change) => change.before, show: showFigure },
  { heading: "after", value: (change) => change.after, show: showFigure },
  { heading: "change", value: difference, show: (_, change) => badge(change) },
];

/**
 * @param {Change[]} changes
 * @param {(change: Change) => import("#viewer/dom.js").Child} [showName]
 */
function changeTable(changes, showName = (change) => change.name) {
  /** @type {import("#viewer/table.js").Column<Change>[]} */
  const columns = [
    { heading: "name", value: (change) => change.name, show: (_, change) => showName(change) },
    ...FIGURE_COLUMNS,
  ];
  const rows = changes
    .filter((change) => change.before || change.after)
    .sort(
      (a, b) =>
        Number(b.significant) - Number(a.significant) ||
        Math.abs(difference(b)) - Math.abs(difference(a)),
    );
  return rows.length > 0 && sortableTable(columns, rows, { firstRows: FIRST_ROWS });
}

/**
 * @param {Change[]} changes
 * @param {string} per
 */
function statesCard(changes, per) {
  const rows = changes.filter(
    ({ section, name }) =>
      section === "blocked_ns" || (section === "time_ns" && name !== "blocked"),
  );
  const accounts = /** @type {const} */ (["before", "after"]).map((side) => {
    const ns = Object.fromEntries(rows.map((change) => [change.name, change[side]]));
    return {
      side,
      time_ns: ns,
      blocked_ns: ns,
      lifetime_ns: rows.reduce((sum, change) => sum + change[side], 0),
    };
  });
  const longest = Math.max(...accounts.map((account) => account.lifetime_ns));
  const labels = new Map(accounts.flatMap(partsOf).map(({ key, label }) => [key, label]));
  const bars = accounts.map((account) =>
    element(
      "div",
      "thread-line",
      account.side,
      stateBar(account, longest),
      element("span", "muted", format.duration(account.lifetime_ns)),
    ),
  );
  return captioned(
    "Where the time went",
    per,
    bars,
    changeTable(rows, ({ name }) => element("span", "", swatch(name), labels.get(name))),
  );
}

/**
 * @param {number[]} sides those whose time gives a frame its width
 * @returns {Style}
 */
const differential = (sides) => ({
  weight: ({ values }) => sides.reduce((sum, side) => sum + values[side], 0) / sides.length,
  fill({ values: [before, after] }) {
    const change = (after - before) / Math.max(before, after);
    return blend(colour("faded"), colour(change > 0 ? "runqueue" : "user"), Math.abs(change));
  },
  facts: ({ values: [before, after] }) => [
    ["Before", format.duration(before)],
    ["After", format.duration(after)],
    ["Change", changeText({ before, after })],
  ],
});

/**
 * @param {string} title
 * @param {Change[]} changes
 * @param {string} per
 * @param {HTMLInputElement} search
 */
function flameCard(title, changes, per, search) {
  if (!changes.length) return;
  const root = new FlameNode();
  for (const { section, name, stack, before, after } of changes) {
    const reason = section === "wait_stack_ns" ? name.split(";")[0] : undefined;
    root.add({ comm: reason, user: stack, kernel: [] }, [before, after]);
  }
  const styles = [[0, 1], [0], [1]].map(differential);
  const flame = new Flame(root, styles[0]);
  search.addEventListener("input", () => flame.mark(search.value));
  const switcher = choices(["Both", "Before", "After"], (index) => {
    Object.assign(flame, { style: styles[index], focus: root });
    flame.mark(search.value);
  });
  const key = element(
    "span",
    "muted",
    swatch("user"),
    "less time ",
    swatch("faded"),
    "the same ",
    swatch("runqueue"),
    "more time",
  );
  const caption = `${root.values.map(format.duration).join(" → ")} ${per}`;
  return captioned(title, caption, element("div", "toolbar", "Widths", switcher, key), flame.node);
}

/**
 * Changes of any section, in the order given.
 * @param {Change[]} changes
 */
function mixedTable(changes) {
  /** @param {Change} change */
  const nameOf = ({ section, name, stack }) =>
    stack?.length ? stack.join(" < ") : section ? name : (TOTAL_TITLES[name] ?? name);
  /** @type {import("#viewer/table.js").Column<Change>[]} */
  const columns = [
    { heading: "in", value: ({ section }) => ALL_SECTIONS[section] },
    { heading: "name", value: nameOf },
    ...FIGURE_COLUMNS,
  ];
  return sortableTable(columns, changes, { firstRows: FIRST_ROWS });
}

/** @param {Change[]} changes */
function verdictCards(changes) {
  const significant = changes.filter((change) => change.significant);
  const doubtful = changes
    .filter((change) => change.doubtful)
    .sort((a, b) => Math.abs(difference(b)) - Math.abs(difference(a)));
  return [
    significant.length
      ? card(format.counted(significant.length, "significant change"), mixedTable(significant))
      : card("No significant change"),
    doubtful.length > 0 &&
      captioned(
        "Large differences that may be noise",
        "more runs would tell",
        mixedTable(doubtful),
      ),
  ];
}

/** @param {any} result */
function sidesCard({ sides, single_run, latencies, warnings }) {
  const columns = [
    field("side"),
    field("label"),
    field("runs"),
    field("window_ns", "length"),
    field("requests"),
  ];
  const notes = [
    ...warnings,
    ...(single_run
      ? ["A side has one run, so noise is judged from within it. Three a side are surer."]
      : []),
    ...(latencies === "inferred"
      ? ["Latencies are inferred from the reads and writes of served sockets."]
      : []),
  ];
  return card(
    "Sides",
    sortableTable(columns, sides),
    notes.map((note) => element("p", "notice", note)),
  );
}

/**
 * @param {import("#viewer/store.js").Documents} documents
 * @param {Element} app
 */
export async function showComparison(documents, app) {
  const result = await documents.get("compare");
  /** @type {Change[]} */
  const changes = (await documents.get("details")).details;
  /** @param {string} name */
  const section = (name) => changes.filter((change) => change.section === name);
  const per = `per ${result.per}`;
  const search = element("input", {
    type: "search",
    placeholder: "Search functions  /",
    "aria-label": "Search",
  });
  const tables = Object.entries(SECTIONS).map(([name, title]) => {
    const table = changeTable(section(name));
    return table && captioned(title, name === "endpoint_ns" ? "per request" : per, table);
  });
  const threadColumns = [field("comm", "thread"), field("before"), field("after"), field("change")];
  const title = result.sides.map((/** @type {{label: string}} */ side) => side.label).join(" → ");
  fill(app, [
    header(title, [`figures are ${per}`, format.counted(result.events, "event")], search),
    element("main", "sheet comparison", [
      sidesCard(result),
      ...verdictCards(changes),
      captioned("Totals", per, element("div", "tiles", section("").map(totalTile))),
      flameCard("On CPU", section("cpu_stack_ns"), per, search),
      flameCard("Off CPU", section("wait_stack_ns"), per, search),
      element(
        "div",
        "",
        element("div", "columns", [
          statesCard(changes, per),
          ...tables,
          result.threads.length > 0 &&
            card("Threads added or removed", sortableTable(threadColumns, result.threads)),
        ]),
      ),
    ]),
  ]);
  addEventListener("keydown", (event) => {
    if (event.target === search || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "t") toggleTheme();
    if (event.key !== "/") return;
    event.preventDefault();
    search.select();
  });
}
