// The strip along the top of every page.
import { button, element } from "#viewer/dom.js";
import { toggleTheme } from "#viewer/palette.js";

/**
 * @param {string} title
 * @param {string[]} facts
 * @param {import("#viewer/dom.js").Child[]} controls
 */
export function header(title, facts, ...controls) {
  const line = facts.filter(Boolean).join(" · ");
  const stripes = ["user", "syscall", "runqueue"].map((name) =>
    element("i", { style: `background: var(--${name})` }),
  );
  document.title = `${title} · hookline`;
  return element("header", "", [
    element("div", "brand", element("span", "logo", stripes), "hookline"),
    element(
      "div",
      "subject",
      element("h1", { title }, title),
      element("p", { class: "muted", title: line }, line),
    ),
    ...controls,
    button("◐", toggleTheme, {
      class: "icon",
      title: "Light or dark (T)",
      "aria-label": "Light or dark",
    }),
  ]);
}
