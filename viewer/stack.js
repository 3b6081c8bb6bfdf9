// A call stack as a list that opens at the application's own frame.
import { element } from "#viewer/dom.js";
import * as format from "#viewer/format.js";

/** @import { Stack } from "#viewer/types.js" */

/** @param {Stack} stack */
function userFrames({ user, places = [], own }) {
  return user.map((name, i) =>
    element("li", i === own ? "own" : "", [
      name,
      " ",
      element("span", { class: "muted", title: places[i] }, places[i]?.split("/").at(-1)),
    ]),
  );
}

/**
 * What the application called, in its libraries and in the kernel, is folded above its frame.
 * @param {Stack} stack
 * @param {number} [most] frames to show, with nothing to unfold
 */
export function stackList(stack, most) {
  const own = Math.max(0, stack.own ?? 0);
  const frames = userFrames(stack);
  if (most) return element("ol", "stack", frames.slice(own, own + most));
  const inner = [
    ...stack.kernel.map((name) => element("li", "kernel", name)),
    ...frames.splice(0, own),
  ];
  if (!frames.length) return element("ol", "stack", inner);
  const called = own ? stack.user[own - 1] : "the kernel";
  const fold = element("details", "", [
    element("summary", "muted", `${format.counted(inner.length, "frame")} in ${called}`),
    element("ol", "stack", inner),
  ]);
  return element("div", "", inner.length > 0 && fold, element("ol", "stack", frames));
}
