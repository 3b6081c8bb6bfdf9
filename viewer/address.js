// The position in the URL, so that a link or a reload comes back to the same place.

/** @import { Session } from "#viewer/session.js" */

const SETTLE_MS = 150;

/** @param {Session} session */
function describe({ tab, view, trace, selection, query, scrollTop }) {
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
    const items = await trace.requests.within(start, end + 1);
    const item = items.find((other) => other.start === start && other.end === end);
    return item && session.selectRequest(trace.request(item));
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
  session.showTab(fields.get("tab") ?? "timeline");
  await Promise.all([session.find(fields.get("q") ?? ""), restoreSelection(session, fields)]);
}

/** @param {Session} session */
export async function followAddress(session) {
  let timer = 0;
  // By the time of the event, the timer may have written the old position over the new address.
  addEventListener("hashchange", ({ newURL }) => restore(session, newURL));
  await restore(session, location.href);
  session.on("tab view selection search", () => {
    clearTimeout(timer);
    timer = window.setTimeout(() => {
      try {
        history.replaceState(null, "", `#${describe(session)}`);
      } catch {
        // A sandboxed frame, such as a ticket's preview, has no address of its own.
      }
    }, SETTLE_MS);
  });
}
