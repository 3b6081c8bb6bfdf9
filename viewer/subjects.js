// The things that can be searched for, and which of them a text names.
import { REASONS, STATES } from "#viewer/palette.js";
import { threadName } from "#viewer/trace.js";

/** @import { Kind, Thread, Trace } from "#viewer/trace.js" */
/**
 * @typedef {object} Subject
 * @property {(typeof TYPES)[number]} type
 * @property {string} name
 * @property {string} place the service of an endpoint
 * @property {string} key
 * @property {number[]} numbers of its endpoints, or else of its kinds of span
 * @property {number} ns in those spans
 */

/** Of two that match equally well, the earlier comes first. */
const TYPES = /** @type {const} */ ([
  "syscall",
  "state",
  "request",
  "thread",
  "mark",
  "function",
  "untraced",
]);
const MOST_OFFERED = 100;

/**
 * @param {Trace} trace
 * @param {Kind} kind
 * @returns {[Subject["type"], string | false][]}
 */
function subjectsOfKind({ threads }, { state, reason, syscall, subject, label }) {
  if (state === "thread")
    return [
      ["thread", threads[subject].comm],
      ["thread", label],
    ];
  if (state === "mark") return [["mark", label]];
  if (state === "other") return [["untraced", label]];
  const isBlocked = state === "blocked";
  return [
    ["syscall", state !== "unknown" && syscall],
    ["state", isBlocked ? state : STATES[/** @type {keyof STATES} */ (state)]],
    ["state", isBlocked && `blocked: ${REASONS[/** @type {keyof REASONS} */ (reason)]}`],
    ["state", (state === "irq" || reason === "throttled") && label],
  ];
}

/** @param {Trace} trace */
async function listSubjects(trace) {
  /** @type {Map<string, Subject>} */
  const subjects = new Map();
  /** @type {(type: Subject["type"], name: string, place?: string) => Subject} */
  const ensure = (type, name, place = "") => {
    const key = `${type}:${place && `${place} `}${name}`;
    const subject = subjects.get(key) ?? { type, name, place, key, numbers: [], ns: 0 };
    subjects.set(key, subject);
    return subject;
  };
  trace.kinds.forEach((kind, number) => {
    for (const [type, name] of subjectsOfKind(trace, kind)) {
      if (!name) continue;
      ensure(type, name).numbers.push(number);
      ensure(type, name).ns += kind.total_ns;
    }
  });
  const served = new Set((await trace.slowest.within(0, Infinity)).map(({ values }) => values[0]));
  for (const number of served) {
    const { name, place } = trace.index.endpoints[number];
    ensure("request", name || "request", place).numbers.push(number);
  }
  const names = new Set((await trace.stacks()).flatMap(({ user, kernel }) => [...user, ...kernel]));
  for (const name of names) ensure("function", name);
  return [...subjects.values()];
}

/**
 * 0 for the whole name, 1 for whole words of it, 2 for the start of a word, 3 for any part.
 * @param {string} name
 * @param {string} text
 */
function distance(name, text) {
  if (name === text) return 0;
  let best = Infinity;
  for (let at = name.indexOf(text); at >= 0; at = name.indexOf(text, at + 1)) {
    const [begins, ends] = [at - 1, at + text.length].map((i) => !/[a-z]/.test(name[i] ?? ""));
    best = Math.min(best, begins ? (ends ? 1 : 2) : 3);
  }
  return best;
}

/** @type {WeakMap<Trace, Promise<Subject[]>>} */
const known = new WeakMap();

/**
 * The best match first.
 * @param {Trace} trace
 * @param {string} text in lower case
 */
export async function subjectsNamed(trace, text) {
  const all = known.get(trace) ?? listSubjects(trace);
  known.set(trace, all);
  /** One thread is offered beside all of its name only if its id was typed. */
  const isOffered = (/** @type {Subject} */ subject) => {
    const [thread] = threadsOf(trace, subject);
    return (
      subject.name !== (thread && threadName(thread)) ||
      text.split(" ").includes(String(thread.tid))
    );
  };
  return (await all)
    .map((subject) => ({ subject, away: distance(subject.name.toLowerCase(), text) }))
    .filter(({ subject, away }) => away < Infinity && isOffered(subject))
    .map(({ subject, away }) => ({
      subject,
      // A function, such as pwrite or ksys_read, comes after the syscall that it is named for.
      rank:
        (away + Number(subject.type === "function")) * TYPES.length + TYPES.indexOf(subject.type),
    }))
    .sort(
      (a, b) =>
        a.rank - b.rank ||
        b.subject.ns - a.subject.ns ||
        a.subject.name.length - b.subject.name.length,
    )
    .slice(0, MOST_OFFERED)
    .map(({ subject }) => subject);
}

/**
 * @param {Trace} trace
 * @param {Subject} subject
 * @returns {Thread[]}
 */
export function threadsOf({ kinds, threads }, { type, numbers }) {
  return type === "thread" ? numbers.map((number) => threads[kinds[number].subject]) : [];
}
