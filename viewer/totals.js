// What some threads did in some stretches of time, in the shapes that hookline's tools give.
import { REASONS, STATES } from "#viewer/palette.js";
import { Sums } from "#viewer/track.js";

/** @import { Thread, Trace } from "#viewer/trace.js" */
/** @import { Account, Report, Stack } from "#viewer/types.js" */
/**
 * @typedef {{thread: Thread, start: number, end: number}} Stint
 * @typedef {Stack & {comm: string, reason: string, total_ns: number}} Site
 * @typedef {object} Totals
 * @property {Account} total
 * @property {Report["syscalls"]} syscalls
 * @property {Site[]} blocked
 * @property {Site[]} running
 * @property {boolean} isExact
 */

/** @param {string[]} keys */
const zeros = (keys) => Object.fromEntries(keys.map((key) => [key, 0]));

/**
 * @param {Trace} trace
 * @param {Sums[]} parts
 */
function accountOf(trace, parts) {
  const time_ns = zeros([...Object.keys(STATES), "blocked"]);
  const blocked_ns = zeros(Object.keys(REASONS));
  const total = { lifetime_ns: 0, syscalls: 0, faults: 0, time_ns, blocked_ns };
  /** @type {Map<string, Report["syscalls"][0]>} */
  const syscalls = new Map();
  for (const [number, { ns, count }] of parts.flatMap((sums) => [...sums.kinds])) {
    const { state, reason, syscall: name } = trace.kinds[number];
    total.lifetime_ns += ns;
    time_ns[state] += ns;
    if (state === "blocked") blocked_ns[reason] += ns;
    if (state === "fault") total.faults += count;
    if (state === "syscall") total.syscalls += count;
    if (!name || state === "unknown") continue;
    const row = syscalls.get(name) ?? { name, count: 0, total_ns: 0 };
    row.total_ns += ns;
    row.count += state === "syscall" ? count : 0;
    syscalls.set(name, row);
  }
  return { total, syscalls: [...syscalls.values()].sort((a, b) => b.total_ns - a.total_ns) };
}

/**
 * The waits and samples within the stints, by thread and stack.
 * @param {Trace} trace
 * @param {Stint[]} stints
 * @param {"waits" | "samples"} list
 * @returns {Promise<(Site & {thread: Thread})[]>}
 */
async function sitesOf(trace, stints, list) {
  const from = stints.reduce((least, { start }) => Math.min(least, start), Infinity);
  const to = stints.reduce((most, { end }) => Math.max(most, end), 0);
  const [items, stacks] = await Promise.all([trace[list].within(from, to), trace.stacks()]);
  /** @type {Stint[][]} */
  const ofThread = [];
  for (const stint of stints) (ofThread[stint.thread.number] ??= []).push(stint);
  /** @type {Map<number, Site & {thread: Thread}>} */
  const sites = new Map();
  for (const item of items) {
    const [number, stack, periodNs] = item.values;
    for (const { thread, start, end } of ofThread[number] ?? []) {
      const inside = Math.min(end, item.end) - Math.max(start, item.start);
      if (inside < 0) continue;
      const key = number * stacks.length + stack;
      const site = sites.get(key) ?? {
        ...stacks[stack],
        thread,
        comm: thread.comm,
        reason: "",
        total_ns: 0,
      };
      site.total_ns += periodNs ?? inside;
      sites.set(key, site);
    }
  }
  return [...sites.values()];
}

/**
 * @param {Trace} trace
 * @param {Stint[]} stints
 * @returns {Promise<Totals>}
 */
export async function totalsOf(trace, stints) {
  /** @type {Map<Thread, Sums>} */
  const sums = new Map(stints.map(({ thread }) => [thread, new Sums()]));
  const [blocked, running] = await Promise.all([
    sitesOf(trace, stints, "waits"),
    sitesOf(trace, stints, "samples"),
    ...stints.map(({ thread, start, end }) =>
      thread.spans.sum(start, end, sums.get(thread) ?? new Sums()),
    ),
  ]);
  // Short waits have no stacks, but the graph must add up to all the blocked time.
  const rest = new Map(
    [...sums].map(([thread, own]) => [thread, accountOf(trace, [own]).total.time_ns.blocked]),
  );
  for (const { thread, total_ns } of blocked) rest.set(thread, (rest.get(thread) ?? 0) - total_ns);
  for (const [thread, total_ns] of rest)
    if (total_ns > 0)
      blocked.push({
        thread,
        comm: thread.comm,
        reason: "",
        user: ["[no stack]"],
        kernel: [],
        total_ns,
      });
  const parts = [...sums.values()];
  return {
    ...accountOf(trace, parts),
    blocked,
    running,
    isExact: parts.every((part) => part.isExact),
  };
}

/**
 * The same for the whole trace, which the tools have worked out already.
 * @param {Trace} trace
 * @param {Report} report
 * @returns {Promise<Totals>}
 */
export async function wholeTotals({ documents }, { total, syscalls }) {
  const [offCpu, onCpu] = await Promise.all(
    ["offcputime", "profile"].map((name) => documents.get(name)),
  );
  return {
    total,
    syscalls,
    blocked: offCpu?.stacks ?? [],
    running: onCpu?.stacks ?? [],
    isExact: true,
  };
}
