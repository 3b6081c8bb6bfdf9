// One request, its calls and the requests that those caused, as bars on one scale of time.
import { button, element, fill, swatch } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { UNREAD } from "#viewer/palette.js";
import { stepList, stepStack } from "#viewer/request_details.js";
import { chooseRows } from "#viewer/table.js";

/** @import { Item } from "#viewer/decode.js" */
/** @import { Call, Request } from "#viewer/request.js" */
/** @import { Session } from "#viewer/session.js" */
/** @import { Trace } from "#viewer/trace.js" */
/** @import { EndpointRow } from "#viewer/types.js" */
/**
 * A call, the request that it caused, or both.
 * @typedef {{endpoint: EndpointRow, start: number, end: number, request?: Request, isTraced: boolean, callees: Branch[]}} Branch
 * A row has several branches if it stands for many calls to one endpoint.
 * @typedef {{branches: Branch[], depth: number}} Line
 */

/** More calls to one endpoint than this share a row, until it is opened. */
const MOST_SINGLE_CALLS = 4;
const KEY = {
  hue0: "a thread has it",
  unread: UNREAD,
  stranger: "on its way, unread, or not traced",
};

/**
 * @param {Trace} trace
 * @param {Request} root
 * @returns {Promise<Branch>}
 */
async function treeOf(trace, root) {
  /** @type {Map<string, Item[]>} by endpoint and arrival, which pipelined requests share */
  const others = new Map();
  for (const item of root.calls.length ? await trace.requests.within(root.start, root.end) : []) {
    const key = `${item.values[0]} ${item.start}`;
    others.set(key, [...(others.get(key) ?? []), item]);
  }
  const numbers = new Map(trace.index.endpoints.map((endpoint, number) => [endpoint, number]));
  /** @type {(call: Call) => Branch} */
  const follow = (call) => {
    const item = others.get(`${numbers.get(call.endpoint)} ${call.childStart}`)?.shift();
    const request = item && trace.request(item);
    const isTraced = call.childStart !== undefined;
    return { ...call, request, isTraced, callees: request?.calls.map(follow) ?? [] };
  };
  return { ...root, request: root, isTraced: true, callees: root.calls.map(follow) };
}

/**
 * @param {Branch[]} branches
 * @param {Set<Branch>} opened the first calls of the shared rows that are open
 * @param {number} depth
 * @returns {Line[]}
 */
function linesOf(branches, opened, depth = 0) {
  /** @type {Map<EndpointRow, Branch[]>} */
  const alike = new Map(branches.map(({ endpoint }) => [endpoint, []]));
  for (const branch of branches) alike.get(branch.endpoint)?.push(branch);
  /** @type {(branch: Branch, depth: number) => Line[]} */
  const single = (branch, at) => [
    { branches: [branch], depth: at },
    ...linesOf(branch.callees, opened, at + 1),
  ];
  return branches.flatMap((branch) => {
    const group = alike.get(branch.endpoint) ?? [];
    if (group.length <= MOST_SINGLE_CALLS) return single(branch, depth);
    if (group[0] !== branch) return [];
    const members = opened.has(branch) ? group.flatMap((member) => single(member, depth + 1)) : [];
    return [{ branches: group, depth }, ...members];
  });
}

/**
 * @param {Request} root
 * @param {Branch} branch
 */
function barsOf(root, { start, end, request }) {
  /** @param {number} time */
  const percent = (time) => (100 * (time - root.start)) / (root.end - root.start);
  /** @type {(part: {start: number, end: number}, colour: string) => Node} */
  const bar = (part, colour) => {
    const [left, right] = [Math.max(0, percent(part.start)), Math.min(100, percent(part.end))];
    return element("i", {
      class: colour,
      style: `left: ${left}%; width: ${Math.max(0, right - left)}%; background: var(--${colour})`,
    });
  };
  const served = request
    ? [bar(request, "unread"), ...request.stints.map((stint) => bar(stint, "hue0"))]
    : [];
  return [bar({ start, end }, "stranger"), ...served];
}

/**
 * A traced callee's own time, and otherwise the caller's wait.
 * @param {Branch} branch
 */
function lengthOf(branch) {
  const { start, end } = branch.request ?? branch;
  return end - start;
}

/**
 * @param {Request} root
 * @param {Line} line
 * @param {boolean} isOpen
 */
function rowOf(root, { branches, depth }, isOpen) {
  const [{ endpoint, request }] = branches;
  const isShared = branches.length > 1;
  const name = isShared
    ? `${format.count(branches.length)} × ${endpoint.name}`
    : (request ?? endpoint).name;
  const ns = branches.reduce((sum, branch) => sum + lengthOf(branch), 0);
  const callNs = branches.reduce((sum, { start, end }) => sum + end - start, 0);
  const style = `padding-left: ${8 + 14 * depth}px`;
  return element("tr", { "data-depth": depth, "aria-expanded": isShared ? isOpen : undefined }, [
    element("td", { class: "text", style, title: `${endpoint.place} ${name}` }, [
      element("span", "muted", `${endpoint.place} `),
      name,
    ]),
    element("td", { "data-value": ns }, format.duration(ns)),
    element("td", { class: "muted", "data-value": callNs }, depth > 0 && format.duration(callNs)),
    element(
      "td",
      "bars",
      element(
        "div",
        "",
        branches.flatMap((branch) => barsOf(root, branch)),
      ),
    ),
  ]);
}

/**
 * @param {Session} session
 * @param {Branch} branch
 */
async function describe(session, { request, endpoint, start, end, isTraced }) {
  if (!request) {
    const reason = isTraced
      ? "This page does not hold the request that it caused"
      : "Its server was not traced";
    const text = `A call of ${format.duration(end - start)} to ${endpoint.place}. ${reason}.`;
    return [element("p", "muted", text)];
  }
  const stack = await stepStack(session.trace, request);
  const { name, outcome, steps, unlistedCalls } = request;
  return [
    element("section", { "aria-label": "Its steps" }, [
      element("h3", "", `${endpoint.place} ${name}`, outcome && `: ${outcome}`),
      button("Show it on the timeline →", () => session.goToRequest(request), { class: "link" }),
      steps.length
        ? stepList(request)
        : element("p", "muted", "The page keeps no steps of so brief a request."),
      unlistedCalls > 0 &&
        element("p", "muted", `Its last ${format.counted(unlistedCalls, "call")} are not drawn.`),
    ]),
    stack &&
      element(
        "section",
        { "aria-label": "Stack" },
        element("h3", "", `Stack while ${stack.what}`),
        stack.list,
      ),
  ];
}

/**
 * @param {Session} session
 * @param {Request} root
 */
export async function waterfall(session, root) {
  const tree = await treeOf(session.trace, root);
  /** @type {Set<Branch>} */
  const opened = new Set();
  const body = element("tbody");
  const details = element("div", "pair", await describe(session, tree));
  /** @param {number} chosen */
  const show = (chosen) => {
    const lines = linesOf([tree], opened);
    fill(
      body,
      lines.map((line) => rowOf(root, line, opened.has(line.branches[0]))),
    );
    /** @param {number} index */
    const choose = async (index) => {
      const [first, second] = lines[index].branches;
      if (!second) return fill(details, await describe(session, first));
      if (!opened.delete(first)) opened.add(first);
      show(index);
      body.rows[index].focus();
    };
    chooseRows(body, choose, chosen);
  };
  show(0);
  const scale = element(
    "div",
    "scale",
    element("span", "", "0"),
    format.duration(root.end - root.start),
  );
  const head = element(
    "tr",
    "",
    element("th", "text", "request"),
    element("th", { title: "From its arrival to the last byte of its reply" }, "time"),
    element("th", { title: "From sending the call to reading the reply" }, "for its caller"),
    element("th", "", scale),
  );
  const key = Object.entries(KEY).flatMap(([colour, label]) => [swatch(colour), label]);
  return [
    element("div", "waterfall", element("table", "grid", element("thead", "", head), body)),
    element("p", "muted legend", key),
    details,
  ];
}
