// A histogram of durations, with a bar for each power of two.
import { element } from "#viewer/dom.js";
import * as format from "#viewer/format.js";

/** @param {import("#viewer/types.js").Hist} hist */
export function histogram(hist) {
  const { buckets } = hist;
  const most = Math.max(...buckets.map(({ count }) => count));
  const labelEvery = Math.ceil(buckets.length / 6);
  const bars = buckets.map(({ low_ns, high_ns, count }, i) => {
    const title = `${format.duration(low_ns)} to ${format.duration(high_ns)}: ${format.count(count)}`;
    const bar = count > 0 && element("i", { style: `height: ${(100 * count) / most}%` });
    const label = i % labelEvery === 0 && element("span", "", format.duration(low_ns));
    return element("div", { title, class: low_ns > hist.p99_ns ? "tail" : "" }, bar, label);
  });
  const figures = Object.entries({
    count: format.count(hist.count),
    p50: format.duration(hist.p50_ns),
    p90: format.duration(hist.p90_ns),
    p99: format.duration(hist.p99_ns),
    max: format.duration(hist.max_ns),
  }).map(([name, value]) => element("span", "", `${name} `, element("b", "", value)));
  return [
    element("div", { class: "figures", "data-value": hist.count }, figures),
    element("div", "histogram", bars),
  ];
}
