// A request in words: what it was, and where its time went.
import { timeCell } from "#viewer/breakdown.js";
import { title } from "#viewer/details.js";
import { element, fields } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { stackList } from "#viewer/stack.js";
import { threadName } from "#viewer/trace.js";

/** @import { Request } from "#viewer/request.js" */
/** @import { Trace } from "#viewer/trace.js" */

const LEAST_STEP_SHARE = 0.01;
/** The stack of a smaller step would be taken for the request's cause. */
const LEAST_STACK_SHARE = 0.1;

/** @param {Request} request */
export function describeRequest({ name, endpoint, outcome, read, start, end, stints }) {
  const threads = [...new Set(stints.map(({ thread }) => threadName(thread)))];
  return [
    title("unread", name, format.duration(end - start)),
    fields([
      ["Service", endpoint.place],
      ["Reply", outcome],
      ["Start", format.moment(start)],
      ["Unread at first", start < read && format.duration(read - start)],
      ["Threads", threads.join(", ")],
    ]),
  ];
}

/**
 * All of its time, which its threads' spans alone do not cover.
 * @param {Request} request
 */
export function stepList({ steps, start, end }) {
  const large = steps.filter(({ ns }) => ns >= LEAST_STEP_SHARE * (end - start));
  const restNs = large.reduce((rest, { ns }) => rest - ns, end - start);
  const rows = [...large, { what: "smaller steps", callee: "", ns: restNs }].map(
    ({ what, callee, ns }) =>
      ns > 0 &&
      element("tr", "", [
        timeCell(ns),
        element("td", "muted", format.share(ns / (end - start))),
        element("th", "", what, callee && element("span", "muted", ` ${callee}`)),
      ]),
  );
  return element("table", "list steps", rows);
}

/**
 * Of its largest step that has one.
 * @param {Trace} trace
 * @param {Request} request
 */
export async function stepStack(trace, { steps, start, end }) {
  const step = steps.find(({ stack, ns }) => stack >= 0 && ns >= LEAST_STACK_SHARE * (end - start));
  return step && { what: step.what, list: stackList((await trace.stacks())[step.stack]) };
}
