// The search field, and beside the tabs what it found.
import { element, fill } from "#viewer/dom.js";
import * as format from "#viewer/format.js";

/** @import { Session } from "#viewer/session.js" */

/**
 * The things that the text names, of which one is shown at a time.
 * @param {import("#viewer/search.js").Search} search
 */
function subjectOptions({ subjects, subject }) {
  return subjects.map(({ key, name, place, type }) =>
    element(
      "option",
      { value: key, selected: key === subject?.key || undefined },
      `${name} (${place || type})`,
    ),
  );
}

/** @param {Session} session */
export function searchBox(session) {
  const input = element("input", {
    type: "search",
    placeholder: "Search  /",
    "aria-label": "Search",
    spellcheck: false,
  });
  const picker = element("select", { "aria-label": "What is meant", hidden: true });
  const others = element("span", "muted");
  const totals = element("output", { "aria-label": "Matches" });
  const progress = element("output", { "aria-label": "Position" });
  let typed = Promise.resolve();
  /** @param {string} [key] */
  const find = (key) => (typed = session.find(input.value, key)).then(() => session.revealMatch());
  input.oninput = () => find();
  picker.onchange = () => find(picker.value);
  input.onkeydown = picker.onkeydown = async (event) => {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    event.stopPropagation();
    input.blur();
    picker.blur();
    if (event.key === "Escape") return session.find("");
    await typed;
    session.findNext(event.shiftKey);
  };
  session.on("search", () => {
    const { search, query } = session;
    const parts = search
      ?.totals()
      .map(({ what, ns }) =>
        element("span", { "data-value": ns }, `${what} `, element("b", "", format.duration(ns))),
      );
    const count = search?.subjects.length ?? 0;
    if (input.value !== query) input.value = query;
    picker.hidden = !count;
    fill(picker, search && subjectOptions(search));
    fill(others, count > 1 && `or ${format.counted(count - 1, "other")}`);
    fill(totals, parts && (parts.length ? parts : "no matches"));
  });
  session.on("search progress", () => fill(progress, session.progress));
  return { input, found: element("div", "found", picker, others, totals, progress) };
}
