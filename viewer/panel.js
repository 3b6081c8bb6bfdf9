// Under the timeline: the selection in full, or the whole trace if there is none.
import { breakdown, timeCell } from "#viewer/breakdown.js";
import { column, spanPanel } from "#viewer/details.js";
import { button, choices, clamp, element, fill } from "#viewer/dom.js";
import { Flame, treeOf } from "#viewer/flame.js";
import * as format from "#viewer/format.js";
import { keyOf } from "#viewer/request.js";
import { describeRequest, stepList, stepStack } from "#viewer/request_details.js";
import { totalsOf, wholeTotals } from "#viewer/totals.js";
import { threadName } from "#viewer/trace.js";

/** @import { Child } from "#viewer/dom.js" */
/** @import { RangeSelection, Session } from "#viewer/session.js" */
/** @import { Totals } from "#viewer/totals.js" */
/** @import { Request } from "#viewer/request.js" */
/** @typedef {{head: Child | Child[], columns: Child[]}} Content */

export class Panel {
  #head = element("div", "panel-head");
  #body = element("div", "panel-body");
  #grip = element("div", { class: "grip", title: "Drag to resize" });
  node = element(
    "section",
    { class: "panel", "aria-label": "Selection" },
    this.#grip,
    this.#head,
    this.#body,
  );
  /** @type {Flame | undefined} */
  #flame;
  #isWorking = false;

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    session.on("selection", () => this.#update());
    session.on("search", () => this.#flame?.mark(session.query));
    this.#grip.onpointerdown = (down) => {
      this.#grip.setPointerCapture(down.pointerId);
      this.#grip.onpointermove = ({ clientY }) =>
        (this.node.style.height = `${clamp(innerHeight - clientY, 36, innerHeight - 200)}px`);
    };
    this.#grip.onlostpointercapture = () => (this.#grip.onpointermove = null);
  }

  /** A drag changes the selection faster than it can be totalled, so only the last one is. */
  async #update() {
    const { session } = this;
    if (this.#isWorking) return;
    const { selection } = session;
    this.#isWorking = true;
    this.node.setAttribute("aria-busy", "true");
    const { head, columns } = await this.#content().finally(() => (this.#isWorking = false));
    fill(
      this.#head,
      head,
      selection?.type === "request" &&
        button("Its calls", () => this.#showCalls(selection.request)),
      selection && [
        button("Zoom to it", () => session.zoomToSelection(), {
          title: "F",
        }),
        button("Clear", () => session.select(undefined), { title: "Esc" }),
      ],
    );
    fill(this.#body, columns);
    if (selection === session.selection) this.node.setAttribute("aria-busy", "false");
    else this.#update();
  }

  /** @returns {Promise<Content>} */
  async #content() {
    const { session } = this;
    const { selection, trace, report } = session;
    if (selection?.type === "span") return spanPanel(session, selection);
    if (selection?.type === "range") return this.#range(selection);
    if (selection?.type === "request") return this.#request(selection.request);
    const totals = await wholeTotals(trace, report);
    const hint = element(
      "span",
      "muted",
      "Drag across the timeline to total a range, or click a span.",
    );
    const head = element("div", "title", element("b", "", "Whole trace"), hint);
    return { head, columns: [syscallColumn(totals), this.#flameColumn(totals, session.idleNs)] };
  }

  /** @param {RangeSelection} range */
  async #range({ start, end, threads }) {
    const { trace } = this.session;
    const living = (threads ?? trace.threads).filter(
      (thread) => thread.start_ns < end && thread.end_ns > start,
    );
    const totals = await totalsOf(
      trace,
      living.map((thread) => ({ thread, start, end })),
    );
    const who =
      living.length === 1 ? threadName(living[0]) : format.counted(living.length, "thread");
    const [from, to] = [start, end].map((time) => `${(time / 1e9).toFixed(9)}s`);
    const caveat = `Estimated from a summary. For the spans: hookline view --from ${from} --to ${to}`;
    const head = element("div", "title", [
      element("b", "", `${format.duration(end - start)} of ${who}`),
      element("span", "muted", totals.isExact ? `from ${format.moment(start)}` : caveat),
    ]);
    return { head, columns: this.#totalColumns(totals) };
  }

  /** @param {Request} request */
  async #request(request) {
    const [head, facts] = describeRequest(request);
    const totals = await totalsOf(this.session.trace, request.stints);
    const lifetime_ns = Math.max(request.end - request.start, totals.total.lifetime_ns);
    const whole = {
      ...totals.total,
      lifetime_ns,
      unread_ns: lifetime_ns - totals.total.lifetime_ns,
    };
    const time = request.steps.length ? [stepList(request)] : breakdown(whole);
    const hasStacks = [...totals.blocked, ...totals.running].length > 0;
    const columns = [column("Details", facts), column("Time", ...time), syscallColumn(totals)];
    const stack = await stepStack(this.session.trace, request);
    const flame = hasStacks && this.#flameColumn(totals);
    return {
      head,
      columns: [
        ...columns,
        stack ? column("Stack", element("p", "muted", `While ${stack.what}`), stack.list) : flame,
      ],
    };
  }

  /** @param {Request} request */
  #showCalls(request) {
    const { session } = this;
    session.leave();
    session.note(
      "requests.endpoint",
      String(session.trace.index.endpoints.indexOf(request.endpoint)),
    );
    session.note("requests.request", keyOf(request));
    session.showTab("requests");
  }

  /** @param {Totals} totals */
  #totalColumns(totals) {
    return [
      column("Time", ...breakdown(totals.total)),
      syscallColumn(totals),
      this.#flameColumn(totals),
    ];
  }

  /**
   * It starts with the graph that has more of the working threads' time.
   * @param {Totals} totals
   */
  #flameColumn({ blocked, running, total }, idleNs = 0) {
    const graphs = [
      { name: "off", label: "Off CPU", sites: blocked, weight: total.time_ns.blocked - idleNs },
      {
        name: "on",
        label: "On CPU",
        sites: running,
        weight: total.time_ns.user + total.time_ns.syscall,
      },
    ]
      .filter(({ sites }) => sites.length)
      .sort((left, right) => right.weight - left.weight);
    const holder = element("div", "", element("p", "muted", "No stacks were taken here."));
    const switcher = choices(
      graphs.map(({ label }) => label),
      (index) => {
        this.#flame = new Flame(treeOf(graphs[index].sites)).mark(this.session.query);
        this.#flame.keepZoom(this.session, `panel.${graphs[index].name}`);
        fill(holder, this.#flame.node);
      },
      Math.max(
        0,
        graphs.findIndex(({ name }) => this.session.notes.has(`panel.${name}`)),
      ),
    );
    const node = column("Flame graph", holder);
    node.classList.add("wide");
    node.firstElementChild?.append(switcher);
    return node;
  }
}

/** @param {Totals} totals */
function syscallColumn({ syscalls }) {
  const rows = syscalls.map(({ name, count, total_ns }) =>
    element("tr", { "data-key": name }, [
      element("th", "", name),
      element(
        "td",
        { class: "muted", "data-value": count },
        count > 0 && `${format.count(count)}×`,
      ),
      timeCell(total_ns),
    ]),
  );
  return rows.length > 0 && column("Syscalls", element("table", "list", rows));
}
