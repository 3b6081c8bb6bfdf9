// The colours of style.css, for canvases, and what each stands for.

/** A thread's states in the order that they are stacked, with their names. */
export const STATES = {
  user: "user code",
  syscall: "syscalls",
  fault: "page faults",
  irq: "interrupts",
  runqueue: "run queue",
  unknown: "unknown",
};
export const REASONS = {
  futex: "futex",
  kernel_lock: "kernel lock",
  disk: "disk",
  net: "network",
  pipe: "pipe",
  child: "child",
  poll: "poll",
  sleep: "sleep",
  other: "other",
};
/** The part of a request that no thread's spans cover. */
export const UNREAD = "waiting, on no thread";
const HUES = 8;
const BOLD = [
  "match",
  ...Object.keys(STATES),
  ...Array.from({ length: HUES }, (_, i) => `hue${i}`),
];
/** A row's colours from its bottom up. Waiting is pale, so that work stands out. */
export const SLOTS = [...BOLD, "faded", "stranger", "unread", ...Object.keys(REASONS), "faint"];
export const NO_SLOT = 255;

/** @param {string} name of a colour */
export const slotOf = (name) => (SLOTS.includes(name) ? SLOTS.indexOf(name) : NO_SLOT);

/** @param {number} slot */
export const isBold = (slot) => slot < BOLD.length;

/** @param {number} number of a thread or a name */
export const hueOf = (number) => `hue${number % HUES}`;

/** @type {Map<string, string>} */
const known = new Map();
/** Says "change" when the colours do. */
export const theme = new EventTarget();

/**
 * @param {string} name
 * @returns {string} as #rrggbb
 */
export function colour(name) {
  const style = () => getComputedStyle(document.documentElement);
  const value = known.get(name) ?? style().getPropertyValue(`--${name}`).trim();
  known.set(name, value);
  return value;
}

/** @param {string} hex */
export function channels(hex) {
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

/**
 * @param {string} from
 * @param {string} to
 * @param {number} part
 */
export function blend(from, to, part) {
  const [start, end] = [channels(from), channels(to)];
  const mixed = start.map((value, i) => Math.round(value + (end[i] - value) * part));
  return `#${mixed.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

/**
 * The colour of text that can be read on a fill.
 * @param {string} hex
 */
export function inkOn(hex) {
  const [red, green, blue] = channels(hex).map((value) => (value / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.2 ? "#14181f" : "#f4f6fa";
}

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  known.clear();
  theme.dispatchEvent(new Event("change"));
}

export function toggleTheme() {
  setTheme(document.documentElement.dataset.theme !== "dark");
}

export function followSystemTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  dark.addEventListener("change", () => setTheme(dark.matches));
  setTheme(dark.matches);
}
