// The keyboard, as in Perfetto.
import { element } from "#viewer/dom.js";
import { toggleTheme } from "#viewer/palette.js";

/** @import { Pointer } from "#viewer/pointer.js" */
/** @import { Session } from "#viewer/session.js" */
/** @import { Timeline } from "#viewer/timeline.js" */

const DOUBLINGS_A_SECOND = 5;
const WIDTHS_A_SECOND = 1;
/** A tap moves as far as a press of this length. */
const TAP_MS = 90;

const HELP = [
  ["W / S", "zoom in and out at the pointer"],
  ["A / D", "move left and right"],
  ["Ctrl+wheel", "zoom"],
  ["Shift+drag", "move"],
  ["drag", "total a range, for the threads crossed"],
  ["click", "show a span's details, stack and waker"],
  ["F / 0", "zoom to the selection, or to all"],
  [", / .", "select the previous or the next span"],
  ["/", "search syscalls, states, threads, requests, marks and functions"],
  ["Enter / Shift+Enter", "go to the next or the previous match"],
  ["↑ / ↓ / Enter", "in a table, move between rows and choose one"],
  ["Esc", "clear the selection, then the search"],
  ["U / P", "show or hide wakeups, or the critical path"],
  ["T", "light or dark"],
  ["?", "this list"],
];

export function helpDialog() {
  const lines = HELP.flatMap(([keys, effect]) => [
    element(
      "dt",
      "",
      keys.split(" / ").map((key) => element("kbd", "", key)),
    ),
    element("dd", "", effect),
  ]);
  const dialog = element(
    "dialog",
    { "aria-label": "Keys" },
    element("h2", "", "Keys"),
    element("dl", "", lines),
  );
  dialog.addEventListener("click", () => dialog.close());
  return dialog;
}

/**
 * W, A, S and D go by their places on the keyboard, and move the view for as long as they are held.
 * @param {Timeline} timeline
 * @param {Pointer} pointer
 */
function heldKeys(timeline, pointer) {
  const { view } = timeline.session;
  /** @type {Record<string, (seconds: number) => void>} */
  const moves = {
    KeyW: (seconds) => view.zoom(2 ** (DOUBLINGS_A_SECOND * seconds), pointer.x ?? view.width / 2),
    KeyS: (seconds) => moves.KeyW(-seconds),
    KeyD: (seconds) => view.pan(view.width * WIDTHS_A_SECOND * seconds),
    KeyA: (seconds) => moves.KeyD(-seconds),
  };
  /** @type {Map<string, {began: number, done: number, until: number}>} */
  const held = new Map();
  timeline.beforeFrame = () => {
    // What is left of a tap must not cut short a flight that a later key began.
    if (view.isFlying) held.clear();
    for (const [code, press] of held) {
      const now = Math.min(performance.now(), press.until);
      moves[code](Math.max(0, now - press.done) / 1000);
      press.done = now;
      if (now === press.until) held.delete(code);
    }
    return held.size > 0;
  };
  addEventListener("keyup", ({ code }) => {
    const press = held.get(code);
    if (press) press.until = Math.max(performance.now(), press.began + TAP_MS);
  });
  addEventListener("blur", () => held.clear());
  return (/** @type {string} */ code) => {
    if (!(code in moves)) return false;
    if (view.isFlying) view.show(view.from, view.to);
    const now = performance.now();
    held.set(code, { began: now, done: held.get(code)?.done ?? now, until: Infinity });
    timeline.redraw();
    return true;
  };
}

/**
 * @param {Session} session
 * @param {1 | -1} direction
 */
async function step(session, direction) {
  const { selection, view } = session;
  let span = selection?.type === "span" ? await selection.span.neighbour(direction) : undefined;
  if (span && !span.kind) span = await span.neighbour(direction);
  if (!span) return;
  session.selectSpan(span);
  if (span.end < view.from || span.start > view.to)
    view.flyTo(span.start - view.length / 2, span.start + view.length / 2);
}

/**
 * @param {Timeline} timeline
 * @param {Pointer} pointer
 * @param {HTMLInputElement} searchBox
 * @param {HTMLDialogElement} help
 */
export function listenToKeys(timeline, pointer, searchBox, help) {
  const { session } = timeline;
  const { trace } = session;
  const hold = heldKeys(timeline, pointer);
  /** @type {Record<string, (event: KeyboardEvent) => unknown>} */
  const actions = {
    f: () => session.zoomToSelection(),
    0: () => session.jumpTo(trace.start, trace.end),
    ",": () => step(session, -1),
    ".": () => step(session, 1),
    "/": () => searchBox.select(),
    "?": () => help.showModal(),
    u: () => (timeline.showsArcs = !timeline.showsArcs),
    p: () => (timeline.showsPath = !timeline.showsPath),
    t: toggleTheme,
    enter: (event) => session.findNext(event.shiftKey),
    escape: () => (session.selection ? session.select(undefined) : session.find("")),
  };
  // What the mouse has pressed would keep the focus, and Enter would press it again.
  addEventListener("click", ({ detail }) => {
    const { activeElement: pressed } = document;
    if (detail && pressed instanceof HTMLElement && pressed.matches("button, summary"))
      pressed.blur();
  });
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const isTaken =
      event.target instanceof HTMLInputElement ||
      event.target instanceof HTMLSelectElement ||
      (key === "enter" && event.target !== document.body);
    if (isTaken || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    if (session.tab === "timeline" && hold(event.code)) return event.preventDefault();
    if (!Object.hasOwn(actions, key)) return;
    event.preventDefault();
    actions[key](event);
    timeline.redraw();
  });
}
