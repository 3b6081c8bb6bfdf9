// Starts the viewer on whichever kind of page this is.
import { showComparison } from "#viewer/compare_page.js";
import { element } from "#viewer/dom.js";
import { followSystemTheme } from "#viewer/palette.js";
import { Documents, readJson } from "#viewer/store.js";
import { showTrace } from "#viewer/trace_page.js";

const app = /** @type {Element} */ (document.getElementById("app"));
const alert = element("p", { class: "notice failure", role: "alert" });

async function start() {
  /** @type {import("#viewer/types.js").Index} */
  const index = await readJson(0);
  const documents = new Documents(index.documents);
  await (index.tool === "compare"
    ? showComparison(documents, app)
    : showTrace(index, documents, app));
}

addEventListener("unhandledrejection", ({ reason }) => {
  alert.textContent = `This page cannot be shown in full: ${reason?.message}. Copy or write it again.`;
  document.body.append(alert);
});
followSystemTheme();
start();
