// A table that sorts by any column, and whose rows can be chosen by mouse or keyboard.
import { button, element, fill } from "#viewer/dom.js";
import * as format from "#viewer/format.js";
import { unitOf } from "#viewer/store.js";

/** @import { Child } from "#viewer/dom.js" */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => number | string | null | undefined} value what it sorts by
 * @property {(value: any, row: Row) => Child} [show]
 */

/**
 * A column of a result's rows, shown in the unit that the result declares for it.
 * @param {string} key such as "latency.p99_ns"
 * @param {string} [heading]
 * @returns {Column<any>}
 */
export function field(key, heading = format.heading(key.split(".").at(-1) ?? key)) {
  const path = key.split(".");
  return {
    heading,
    value: (row) => path.reduce((part, name) => part?.[name], row),
    show: (value, row) =>
      typeof value === "number" ? format.figure(unitOf(row, key), value) : String(value),
  };
}

/** "worker-2" comes before "worker-10". */
const collator = new Intl.Collator("en", { numeric: true });

/**
 * Makes rows choosable. One of them is a stop of the Tab key, and the arrows move from it.
 * @param {HTMLTableSectionElement} body
 * @param {(index: number) => void} choose
 * @param {number} [chosen]
 */
export function chooseRows(body, choose, chosen = -1) {
  const rows = [...body.rows];
  /** @param {HTMLElement} stop */
  const rove = (stop) => rows.forEach((row) => (row.tabIndex = row === stop ? 0 : -1));
  /** @param {number} index */
  const mark = (index) =>
    rows.forEach((row, i) => row.setAttribute("aria-current", String(i === index)));
  rove(rows[Math.max(0, chosen)]);
  mark(chosen);
  rows.forEach((row, index) => {
    row.classList.add("choosable");
    row.onfocus = () => rove(row);
    row.onclick = () => {
      mark(index);
      choose(index);
    };
    row.onkeydown = (event) => {
      const { key } = event;
      const next = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: rows.length - 1 }[key];
      if (next === undefined && key !== "Enter" && key !== " ") return;
      event.preventDefault();
      event.stopPropagation();
      if (next === undefined) row.click();
      else rows[next]?.focus();
    };
  });
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} given
 * @param {object} [options]
 * @param {(row: Row) => void} [options.onChoose]
 * @param {Row} [options.chosen]
 * @param {number} [options.firstRows] how many it shows until asked for more
 */
export function sortableTable(columns, given, { onChoose, chosen, firstRows = 50 } = {}) {
  const rows = [...given];
  const isText = columns.map(({ value }) => rows.some((row) => typeof value(row) === "string"));
  const body = element("tbody");
  const more = button("", () => show(body.rows.length * 10), { class: "link" });
  /** @param {Row} row */
  const line = (row) => {
    const cells = columns.map((column, i) => {
      const value = column.value(row) ?? undefined;
      const content = value === undefined ? "–" : (column.show?.(value, row) ?? String(value));
      const cell = element("td", isText[i] ? "text" : { "data-value": value }, content);
      // A long name is cut, so it can be read on hover.
      if (isText[i]) cell.title = cell.textContent ?? "";
      return cell;
    });
    return element("tr", "", cells);
  };
  /** @param {number} most */
  const show = (most) => {
    fill(body, rows.slice(0, most).map(line));
    if (onChoose)
      chooseRows(
        body,
        (index) => onChoose((chosen = rows[index])),
        rows.slice(0, most).findIndex((row) => row === chosen),
      );
    more.hidden = rows.length <= most;
    more.textContent = `${format.count(rows.length - most)} more…`;
  };
  /** @param {number} index */
  const sort = (index) => {
    const order = headings[index].getAttribute("aria-sort");
    const ascends = order ? order === "descending" : isText[index];
    const { value } = columns[index];
    /** @type {(left: any, right: any) => number} */
    const compare = isText[index]
      ? (a, b) => collator.compare(a ?? "", b ?? "")
      : (a, b) => (a ?? -1) - (b ?? -1);
    rows.sort((left, right) => (ascends ? 1 : -1) * compare(value(left), value(right)));
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[index].setAttribute("aria-sort", ascends ? "ascending" : "descending");
    show(Math.max(body.rows.length, firstRows));
  };
  const headings = columns.map(({ heading }, i) =>
    element(
      "th",
      { class: isText[i] ? "text" : "", scope: "col" },
      button(heading, () => sort(i)),
    ),
  );
  show(Math.max(firstRows, rows.findIndex((row) => row === chosen) + 1));
  const table = element("table", "grid", element("thead", "", element("tr", "", headings)), body);
  return element("div", "table", table, more);
}
