// A request, from the record that src/view/timeline_requests.c writes of it.

/** @import { Item } from "#viewer/decode.js" */
/** @import { Thread, Trace } from "#viewer/trace.js" */
/** @import { EndpointRow, StepRow } from "#viewer/types.js" */
/**
 * childStart is the arrival of the request that it caused, if that is traced.
 * @typedef {{endpoint: EndpointRow, start: number, end: number, childStart?: number}} Call
 *
 * @typedef {object} Request
 * @property {number} start its arrival
 * @property {number} read when a thread took it up
 * @property {number} end
 * @property {string} name
 * @property {EndpointRow} endpoint
 * @property {string} outcome such as "404, failed", or empty
 * @property {{thread: Thread, start: number, end: number}[]} stints
 * @property {Call[]} calls
 * @property {number} unlistedCalls
 * @property {(StepRow & {ns: number})[]} steps the largest first; a brief request may have none
 */

/** @param {number} zigzag */
const signed = (zigzag) => (zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2);

/**
 * @param {Trace} trace
 * @param {Item} item
 * @returns {Request}
 */
export function requestOf({ index, threads }, { start, end, values }) {
  let at = 0;
  /** @param {number} count */
  const take = (count) => values.slice(at, (at += count));
  /** @type {(width: number, length?: number) => number[][]} */
  const rows = (width, length = take(1)[0]) => Array.from({ length }, () => take(width));
  const [number, id, unreadNs, reply] = take(4);
  const stints = rows(3).map(([thread, offset, length]) => ({
    thread: threads[thread],
    start: Math.min(end, start + offset),
    end: Math.min(end, start + offset + length),
  }));
  const [unlistedCalls] = take(1);
  const calls = rows(4).map(([callee, offset, length, child]) => ({
    endpoint: index.endpoints[callee],
    start: start + signed(offset),
    end: start + signed(offset) + length,
    childStart: child ? start + signed(offset) + signed(child - 1) : undefined,
  }));
  const steps = rows(2, (values.length - at) / 2)
    .map(([step, ns]) => ({ ...index.steps[step], ns }))
    .sort((left, right) => right.ns - left.ns);
  const endpoint = index.endpoints[number];
  return {
    start,
    read: start + unreadNs,
    end,
    name: (endpoint.name || "request") + (id ? ` #${id - 1}` : ""),
    endpoint,
    outcome: [reply >> 1, reply & 1 && "failed"].filter(Boolean).join(", "),
    stints,
    calls,
    unlistedCalls,
    steps,
  };
}

/**
 * Pipelined requests can have the same times, so a key is not always one request's alone.
 * @param {{start: number, end: number}} request
 */
export const keyOf = ({ start, end }) => `${start}-${end}`;
