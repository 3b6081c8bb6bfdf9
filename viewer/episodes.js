// The whole syscall or wait that a thread's span is a part of.

/** @import { Thread, Trace } from "#viewer/trace.js" */
/** @import { Span } from "#viewer/track.js" */
/** @import { Stack } from "#viewer/types.js" */

const MOST_STEPS = 20_000;

/**
 * Steps from a span until one is found, for as long as they belong together.
 * @param {Span} start
 * @param {1 | -1} direction
 * @param {(span: Span) => boolean} belongs
 * @param {(span: Span) => unknown} isFound
 */
async function seek(start, direction, belongs, isFound) {
  /** @type {Span | undefined} */
  let span = start.isSummary ? undefined : start;
  for (let step = 0; span && step < MOST_STEPS && belongs(span); step++) {
    if (isFound(span)) return span;
    span = await span.neighbour(direction);
  }
}

/**
 * @param {Trace} trace
 * @param {Span} span
 */
export async function followCall({ kinds }, span) {
  const { syscall } = kinds[span.kind];
  if (!syscall) return;
  /** @param {Span} other */
  const isSame = (other) => kinds[other.kind].syscall === syscall;
  /** @param {Span} other */
  const begins = (other) => other.isEntry && kinds[other.kind].state === "syscall";
  const first = await seek(span, -1, isSame, begins);
  /** @param {Span} other */
  const goesOn = (other) => isSame(other) && (other === span || !begins(other));
  // These two are of the part from the given span on.
  let [longest, end] = [span, span.end];
  const last = await seek(span, 1, goesOn, (other) => {
    if (other.end - other.start > longest.end - longest.start) longest = other;
    end = other.end;
    return other.call;
  });
  return { syscall, ns: first && last && last.end - first.start, longest, end, ...last?.call };
}

/**
 * Who ended the wait, when, and when the thread ran again.
 * @param {Trace} trace
 * @param {Span} span
 */
export async function followWait({ kinds }, span) {
  /** @param {Span} other */
  const isWaiting = (other) => ["blocked", "runqueue"].includes(kinds[other.kind].state);
  const last = await seek(span, 1, isWaiting, (other) => other.wait);
  const wait = last?.wait;
  return last && wait && { party: wait.party, ready: last.end - wait.queuedNs, running: last.end };
}

/**
 * Where the thread was blocked, or a sample from within the span.
 * @param {Trace} trace
 * @param {Thread} thread
 * @param {Span} span
 * @returns {Promise<Stack | undefined>}
 */
export async function stackOf(trace, thread, span) {
  const list = trace.kinds[span.kind].state === "blocked" ? trace.waits : trace.samples;
  // A sample is taken in the timer's interrupt, just after the span that it found.
  const next = list === trace.samples ? await span.neighbour(1) : undefined;
  const end = next && trace.kinds[next.kind].state === "irq" ? next.end : span.end;
  const items = await list.within(span.start, end);
  const item = items.find(({ values }) => values[0] === thread.number);
  return item && (await trace.stacks())[item.values[1]];
}

/**
 * @param {Trace} trace
 * @param {Thread} thread
 * @param {number} time
 */
export async function cpuOf(trace, thread, time) {
  for (const cpu of trace.index.cpus) {
    const slice = await trace.track(cpu.slices).spanAt(time);
    const kind = slice && !slice.isMixed && trace.kinds[slice.kind];
    if (kind && kind.state === "thread" && kind.subject === thread.number) return cpu;
  }
}
