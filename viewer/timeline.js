// The timeline: its elements, and drawing a frame whenever something has changed.
import { button, clamp, element, fill, prepareCanvas, swatch } from "#viewer/dom.js";
import { followWait } from "#viewer/episodes.js";
import * as format from "#viewer/format.js";
import { drawPath, drawSelection, drawWakeups } from "#viewer/overlays.js";
import { Painter } from "#viewer/painter.js";
import { colour, theme, UNREAD } from "#viewer/palette.js";
import { Rows } from "#viewer/rows.js";
import { Ruler, ticksOf } from "#viewer/ruler.js";
import { levelFor, overlaps } from "#viewer/track.js";

/** @import { Frame } from "#viewer/painter.js" */
/** @import { Row } from "#viewer/rows.js" */
/** @import { Session } from "#viewer/session.js" */
/** @import { Segment } from "#viewer/store.js" */

const GUTTER_WIDTH = 176;
/** With room for a service's name before each request's. */
const WIDE_GUTTER_WIDTH = 228;

export class Timeline {
  canvas = element("canvas", {
    class: "rows",
    role: "img",
    "aria-label": "Timeline",
    "aria-busy": true,
  });
  showsArcs = true;
  showsPath = true;
  /** @type {(() => boolean) | undefined} runs before each frame, and asks for another */
  beforeFrame;
  #labels = element("div", "labels");
  #spacer = element("div", "spacer", this.#labels);
  scroller = element("div", "scroller", this.canvas, this.#spacer);
  #length = element("span", "muted");
  #isDue = false;
  #height = 0;
  #scrollTop = 0;
  #labelsKey = "";
  #namesServices;
  #gutterWidth;
  /** @type {{thread: import("#viewer/trace.js").Thread, party: number, ready: number, running: number} | undefined} */
  #wakeup;

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    const { endpoints } = session.trace.index;
    // A proxy and the server behind it have requests of the same name and nearly the same time.
    this.#namesServices = new Set(endpoints.map(({ name }) => name)).size < endpoints.length;
    this.#gutterWidth = this.#namesServices ? WIDE_GUTTER_WIDTH : GUTTER_WIDTH;
    this.rows = new Rows(session);
    this.painter = new Painter(session);
    this.ruler = new Ruler(session);
    const { view, trace } = session;
    /** @param {number} part */
    const zoom = (part) => {
      const { from, to } = view.goal;
      view.flyTo(from + (to - from) * part, to - (to - from) * part);
    };
    const corner = element(
      "div",
      "corner",
      element("div", "choices", [
        button("+", () => zoom(1 / 3), { title: "Zoom in (W)", "aria-label": "Zoom in" }),
        button("−", () => zoom(-1), { title: "Zoom out (S)", "aria-label": "Zoom out" }),
        button("All", () => session.jumpTo(trace.start, trace.end), { title: "Show all (0)" }),
      ]),
      this.#length,
    );
    const head = element(
      "div",
      "head",
      corner,
      element("div", "", this.ruler.map, this.ruler.axis),
    );
    this.node = element(
      "div",
      { class: "timeline", style: `--gutter: ${this.#gutterWidth}px` },
      head,
      this.scroller,
    );
    session.on("view search selection tab", () => this.redraw());
    session.on("selection", () => this.#findWakeup());
    session.on("search", () => (this.#labelsKey = ""));
    session.on("restore", () => {
      this.rows.restore();
      this.#height = 0;
    });
    theme.addEventListener("change", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(this.scroller);
    this.scroller.addEventListener("scroll", () => {
      if (this.scroller.scrollTop !== this.#scrollTop && this.scroller.clientHeight)
        session.scrollTop = this.#scrollTop = this.scroller.scrollTop;
      session.tell("view");
    });
  }

  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    this.canvas.setAttribute("aria-busy", "true");
    requestAnimationFrame(() => {
      this.#isDue = false;
      if (this.beforeFrame?.()) this.redraw();
      this.session.view.advance();
      if (this.scroller.clientHeight && this.scroller.clientWidth > this.#gutterWidth) this.#draw();
    });
  }

  /** @param {number} y on the canvas */
  rowAt(y) {
    return this.rows.between(y + this.#scrollTop, y + this.#scrollTop).at(-1);
  }

  async #findWakeup() {
    const { selection, trace } = this.session;
    this.#wakeup = undefined;
    if (selection?.type !== "span" || !selection.thread) return;
    const wait = await followWait(trace, selection.span);
    if (wait && selection === this.session.selection)
      this.#wakeup = { thread: selection.thread, ...wait };
    this.redraw();
  }

  #arrange() {
    const { session, scroller, rows } = this;
    const revealed = session.toReveal && rows.unfold(session.toReveal);
    session.toReveal = undefined;
    session.view.width = scroller.clientWidth - this.#gutterWidth;
    if (revealed || this.#height !== scroller.clientHeight) {
      this.#height = scroller.clientHeight;
      this.#labelsKey = "";
      rows.arrange(this.#height);
      this.#spacer.style.height = `${rows.height}px`;
      this.#spacer.style.marginTop = `${-this.#height}px`;
    }
    const offset = revealed ? revealed.top - session.scrollTop : 0;
    if (revealed && (offset < 0 || offset + revealed.height > this.#height))
      session.scrollTop = revealed.top - this.#height / 2;
    const top = clamp(session.scrollTop, 0, rows.height - this.#height);
    prepareCanvas(this.canvas, session.view.width, this.#height);
    if (Math.abs(scroller.scrollTop - top) >= 1) scroller.scrollTop = top;
    session.scrollTop = this.#scrollTop = scroller.scrollTop;
  }

  /** @param {Frame} frame */
  #chooseRequests({ ask, visible }) {
    const { trace, view, selection, search } = this.session;
    if (!visible.some(({ type }) => type === "request")) return;
    const rows = this.rows.shown.filter(({ type }) => type === "request");
    const chosen = selection?.type === "request" ? [selection.request] : [];
    const longest = search?.requests.length
      ? search.requests.filter((item) => overlaps(item, view.from, view.to)).slice(0, rows.length)
      : trace.requests.longestAtHand(view.from, view.to, rows.length, ask);
    const others = longest
      .filter(({ start, end }) => start !== chosen[0]?.start || end !== chosen[0]?.end)
      .map((item) => trace.request(item));
    const requests = [...chosen, ...others].slice(0, rows.length).sort((a, b) => a.start - b.start);
    rows.forEach((row, i) => {
      const request = (row.request = requests.at(i));
      const service = request && this.#namesServices ? `${request.endpoint.service} ` : "";
      row.label = service + (request?.name ?? "");
      row.note = request ? format.duration(request.end - request.start) : "";
    });
  }

  /** @param {Row} row */
  #label(row) {
    const style = `top: ${row.top}px; height: ${row.height}px`;
    const texts = [element("span", "name", row.label), element("span", "note", row.note)];
    const title =
      `${row.label} ${row.note}\n${row.thread?.command ?? row.request?.endpoint.place ?? ""}`.trim();
    if (row.type !== "group" && row.type !== "more") {
      const onclick = () => row.request && this.session.goToRequest(row.request);
      const isFound =
        row.type === "thread" && row.thread && this.session.search?.threads.has(row.thread);
      return element(
        "div",
        { class: `label ${row.type}${isFound ? " match" : ""}`, style, title, onclick },
        row.colour && swatch(row.colour),
        texts,
      );
    }
    const onclick = () => {
      this.rows.press(row);
      this.#height = 0;
      this.redraw();
    };
    return element(
      "button",
      { class: `label ${row.type}`, style, onclick, "aria-expanded": row.members && !row.isFolded },
      texts,
      row === this.rows.requests && element("span", "note key", swatch("unread"), UNREAD),
    );
  }

  /** @param {Frame} frame */
  #drawBackground({ context, visible, top, height }) {
    const { view } = this.session;
    context.fillStyle = colour("grid");
    for (const time of ticksOf(view).times)
      context.fillRect(Math.round(view.x(time)), 0, 1, height);
    for (const row of visible)
      if (row.type === "cpu") context.fillRect(0, row.top - top + row.height - 1, view.width, 1);
    const key = visible.map((row) => `${row.top} ${row.label} ${row.note}`).join();
    if (key !== this.#labelsKey)
      fill(
        this.#labels,
        visible.map((row) => this.#label(row)),
      );
    this.#labelsKey = key;
  }

  #draw() {
    const { session, rows } = this;
    const { view, trace } = session;
    /** @type {Set<Segment<unknown>>} */
    const asked = new Set();
    this.#arrange();
    const top = Math.round(this.#scrollTop);
    /** @type {Frame} */
    const frame = {
      session,
      rows,
      top,
      height: this.#height,
      context: prepareCanvas(this.canvas, view.width, this.#height),
      visible: rows.between(top, top + this.#height),
      ask: (segment) => asked.add(segment),
    };
    this.#chooseRequests(frame);
    this.#drawBackground(frame);
    this.painter.paint(frame);
    if (this.showsPath && !session.search) drawPath(frame);
    const row = this.#wakeup && rows.ofThread.get(this.#wakeup.thread);
    if (this.showsArcs) drawWakeups(frame, row && this.#wakeup && { row, ...this.#wakeup });
    drawSelection(frame);
    this.ruler.draw(frame.ask);
    const isCoarse = levelFor(view.pixelNs) < 2 && trace.isSummarised(view.from, view.to);
    const length = `${format.duration(view.length)} ${isCoarse ? "summarised" : "in view"}`;
    if (this.#length.textContent !== length) this.#length.textContent = length;
    this.#fetch(asked);
  }

  /** @param {Set<Segment<unknown>>} asked */
  #fetch(asked) {
    for (const segment of asked) if (!segment.loading) segment.load().then(() => this.redraw());
    // Others may have asked first, and will not redraw.
    if (asked.size)
      Promise.all([...asked].map((segment) => segment.load())).then(() => this.redraw());
    else if (!this.#isDue) this.canvas.setAttribute("aria-busy", "false");
    if (!asked.size && !performance.getEntriesByName("first picture").length)
      performance.mark("first picture");
  }
}
