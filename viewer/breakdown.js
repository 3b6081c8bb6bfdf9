// Time by state, as a bar and as a list that is also the timeline's legend.
import { element, swatch } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { REASONS, STATES, UNREAD } from "#viewer/palette.js";

/** @typedef {Pick<import("#viewer/types.js").Account, "lifetime_ns" | "time_ns" | "blocked_ns"> & {unread_ns?: number}} Account */

/** @param {Account} account */
export function partsOf({ time_ns, blocked_ns, unread_ns = 0 }) {
  const states = Object.entries(STATES).map(([key, label]) => ({ key, label, ns: time_ns[key] }));
  const reasons = Object.entries(REASONS).map(([key, name]) => ({
    key,
    label: `blocked: ${name}`,
    ns: blocked_ns[key],
  }));
  const unread = { key: "unread", label: UNREAD, ns: unread_ns };
  return [...states, ...reasons, unread].filter(({ ns }) => ns > 0);
}

/**
 * @param {Account} account
 * @param {number} wholeNs the time that fills the bar
 */
export function stateBar(account, wholeNs = account.lifetime_ns) {
  const parts = partsOf(account).map(({ key, label, ns }) =>
    element("i", {
      style: `width: ${(100 * ns) / wholeNs}%; background: var(--${key})`,
      title: `${label}: ${format.duration(ns)}, ${format.share(ns / account.lifetime_ns)}`,
    }),
  );
  return element("div", "bar", parts);
}

/**
 * A figure as people read it, with the exact one on hover and for programs.
 * @param {number} ns
 */
export function timeCell(ns) {
  const exact = Math.round(ns);
  return element(
    "td",
    { "data-value": exact, title: `${format.count(exact)} ns` },
    format.duration(ns),
  );
}

/** @param {Account} account */
export function breakdown(account) {
  const rows = partsOf(account).map(({ key, label, ns }) =>
    element("tr", { "data-key": key }, [
      element("th", "", swatch(key), label),
      timeCell(ns),
      element("td", "muted", format.share(ns / account.lifetime_ns)),
    ]),
  );
  return [stateBar(account), element("table", "list breakdown", rows)];
}
