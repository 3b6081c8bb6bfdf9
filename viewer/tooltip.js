// The one box that follows the pointer.
import { clamp, element, fill } from "#viewer/dom.js";

const OFFSET = 14;
const node = element("div", { class: "tooltip", role: "tooltip", hidden: true });

/**
 * @param {MouseEvent} event
 * @param {(import("#viewer/dom.js").Child | import("#viewer/dom.js").Child[])[]} content
 */
export function showTooltip({ clientX, clientY }, ...content) {
  if (!node.isConnected) document.body.append(node);
  fill(node, ...content);
  node.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = node;
  const x = clientX + OFFSET + width < innerWidth ? clientX + OFFSET : clientX - OFFSET - width;
  const y = clientY + OFFSET + height < innerHeight ? clientY + OFFSET : clientY - OFFSET - height;
  node.style.translate = `${clamp(x, 0, innerWidth)}px ${clamp(y, 0, innerHeight)}px`;
}

export function hideTooltip() {
  node.hidden = true;
}
