// Building elements. Strings only ever become text nodes, so a traced name cannot be markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] or just the classes; "onclick" and such take functions
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== "") node.setAttribute(name, String(value));
  }
  fill(node, ...children);
  return node;
}

/**
 * @param {Element} node
 * @param {(Child | Child[])[]} children
 */
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat()) if (child) node.append(child);
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {Attributes} [attributes]
 */
export function button(label, onclick, attributes = {}) {
  return element("button", { type: "button", onclick, ...attributes }, label);
}

/**
 * Buttons of which one is pressed. It calls choose for the first to be pressed at once.
 * @param {string[]} labels
 * @param {(index: number) => void} choose
 * @param {number} first
 */
export function choices(labels, choose, first = 0) {
  /** @param {number} chosen */
  const press = (chosen) => {
    buttons.forEach((node, index) => node.setAttribute("aria-pressed", String(index === chosen)));
    choose(chosen);
  };
  const buttons = labels.map((label, index) => button(label, () => press(index)));
  if (labels.length) press(first);
  return element("div", "choices", buttons);
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} children
 */
export function card(title, ...children) {
  const heading = element("h2", "", title);
  return element("section", { class: "card", "aria-label": title }, heading, ...children);
}

/**
 * @param {string} title
 * @param {string} caption
 * @param {(Child | Child[])[]} content
 */
export function captioned(title, caption, ...content) {
  const node = card(title, ...content);
  node.firstElementChild?.append(element("span", "", caption));
  return node;
}

/** @param {string} colour the name of one in style.css */
export function swatch(colour) {
  return element("i", { class: "swatch", style: `background: var(--${colour})` });
}

/**
 * Names and values. A pair without a value is left out.
 * @param {[string, Child | Child[]][]} pairs
 */
export function fields(pairs) {
  const shown = pairs.filter(([, value]) => value);
  const nodes = shown.flatMap(([name, value]) => [
    element("dt", "", name),
    element("dd", "", value),
  ]);
  return element("dl", "", nodes);
}

/**
 * Sizes the canvas for the screen's density and clears it. Its context counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const [across, down] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down || !canvas.style.width) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = `11px ${FONT}`;
  context.textBaseline = "middle";
  context.textAlign = "left";
  return context;
}

const FONT = 'system-ui, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif';

/** @type {Map<string, number>} */
const textWidths = new Map();

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 */
export function widthOf(context, text) {
  const width = textWidths.get(text) ?? context.measureText(text).width;
  if (textWidths.size > 10_000) textWidths.clear();
  textWidths.set(text, width);
  return width;
}

/**
 * Draws as much of the text as fits, in the font that prepareCanvas() sets.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 * @returns {number} the width that all of it needs
 */
export function drawFitted(context, text, x, y, room) {
  const width = widthOf(context, text);
  const length = Math.floor((text.length * room) / width) - 2;
  if (width <= room) context.fillText(text, x, y);
  else if (length >= 3) context.fillText(`${text.slice(0, length)}…`, x, y, room);
  return width;
}

/**
 * Where the pointer is within an element.
 * @param {MouseEvent} event
 * @param {Element} node
 */
export function pointIn(event, node) {
  const box = node.getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
