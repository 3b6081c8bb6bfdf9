// The position in the URL, so that a link, a reload or Back comes back to the same place.

/** @import { Session } from "#viewer/session.js" */

const SETTLE_MS = 150;
/** The fields with a dot in their names are the session's notes. */
const NOTE = /^[a-z]+\.[a-z]+$/;

/** @param {Session} session */
function describe({ tab, view, trace, selection, query, search, scrollTop, notes }) {
  const fields = new URLSearchParams();
  const { from, to } = view.goal;
  if (tab !== "timeline") fields.set("tab", tab);
  if (to - from < trace.end - trace.start) {
    fields.set("from", String(Math.round(from)));
    fields.set("to", String(Math.round(to)));
  }
  if (scrollTop) fields.set("y", String(Math.round(scrollTop)));
  if (selection) fields.set(selection.type, `${selection.start}-${selection.end}`);
  if (selection?.type === "span") fields.set("track", String(selection.span.track.id));
  if (selection?.type === "range" && selection.threads)
    fields.set("tids", selection.threads.map((thread) => thread.tid).join("-"));
  if (query) fields.set("q", query);
  if (search?.isPicked) fields.set("match", search.subject?.key ?? "");
  for (const [name, value] of notes) fields.set(name, value);
  return fields.toString();
}

/** @param {string | null} text */
function numbers(text) {
  return text && /^\d{1,16}(-\d{1,16})*$/.test(text) ? text.split("-").map(Number) : [];
}

/**
 * @param {Session} session
 * @param {URLSearchParams} fields
 */
async function restoreSelection(session, fields) {
  const { trace } = session;
  const type = ["span", "range", "request"].find((name) => fields.has(name));
  const [start, end] = numbers(fields.get(type ?? ""));
  if (!(end >= start)) return session.select(undefined);
  if (type === "span") {
    const [id = -1] = numbers(fields.get("track"));
    return session.selectSpan(await trace.track(id).spanAt(start));
  }
  if (type === "request") {
    const request = await trace.findRequest({ start, end });
    return request ? session.selectRequest(request) : session.select(undefined);
  }
  const tids = new Set(numbers(fields.get("tids")));
  const threads = tids.size ? trace.threads.filter(({ tid }) => tids.has(tid)) : undefined;
  session.select({ type: "range", start, end, threads });
}

/**
 * @param {Session} session
 * @param {string} url
 */
async function restore(session, url) {
  const fields = new URLSearchParams(new URL(url).hash.slice(1));
  const [from = session.trace.start] = numbers(fields.get("from"));
  const [to = session.trace.end] = numbers(fields.get("to"));
  [session.scrollTop = 0] = numbers(fields.get("y"));
  session.view.show(from, to);
  session.notes = new Map([...fields].filter(([name]) => NOTE.test(name)));
  session.tab = fields.get("tab") ?? "timeline";
  session.tell("restore");
  session.tell("tab");
  await Promise.all([
    session.find(fields.get("q") ?? "", fields.get("match") ?? undefined),
    restoreSelection(session, fields),
  ]);
}

/** @param {Session} session */
export async function followAddress(session) {
  let timer = 0;
  /** What is done in one turn, such as changing the tab and then zooming, is one jump. */
  let isLeaving = false;
  /** @type {string | undefined} */
  let written;
  /** @param {"pushState" | "replaceState"} how */
  const write = (how) => {
    const position = describe(session);
    // A write cancels a Back that is under way, so none is made without need.
    if (how === "replaceState" && position === written) return;
    written = position;
    try {
      history[how](null, "", `#${position}`);
    } catch {
      // A sandboxed frame, such as a ticket's preview, has no address of its own.
    }
  };
  // By the time of the event, the timer may have written the old position over the new address.
  addEventListener("hashchange", ({ newURL }) => {
    written = undefined;
    return restore(session, newURL);
  });
  await restore(session, location.href);
  session.on("tab view selection search note", () => {
    clearTimeout(timer);
    timer = window.setTimeout(() => write("replaceState"), SETTLE_MS);
  });
  session.on("leave", () => {
    if (isLeaving) return;
    isLeaving = true;
    queueMicrotask(() => {
      isLeaving = false;
      write("replaceState");
    });
    write("replaceState");
    write("pushState");
  });
}
