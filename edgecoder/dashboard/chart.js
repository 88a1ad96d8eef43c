// A bar chart over time. Its labels are HTML, so that the bars can stretch to any width.

import { html, svg } from "./dom.js";
import { moment } from "./format.js";

const SLOT = 10;
const HEIGHT = 100;
const THINNEST = 1.5;

/** Returns the least round number that is not below `value`. */
function roundedUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].map((step) => step * magnitude).find((bound) => bound >= value);
}

function column(bucket, at, { layers, describe }, top) {
  const place = { x: at * SLOT + 1, width: SLOT - 2 };
  const bars = layers.map(({ tone, reach }) => {
    const height = reach(bucket) ? Math.max(THINNEST, (reach(bucket) / top) * HEIGHT) : 0;
    return height > 0 && svg("rect", { class: `bar ${tone}`, ...place, y: HEIGHT - height, height });
  });
  const target = svg("rect", { class: "target", ...place, height: HEIGHT });
  return svg("g", {}, svg("title", {}, `${moment(bucket.at)}: ${describe(bucket)}`), target, bars);
}

/** Each of `chart.layers` is drawn over the one before, from zero up to its `reach` for the bucket. */
export function barChart(chart, buckets, totals) {
  const { title, layers, headline, describe, scale } = chart;
  const highest = Math.max(0, ...buckets.flatMap((bucket) => layers.map(({ reach }) => reach(bucket) ?? 0)));
  const top = highest ? roundedUp(highest) : 1;
  const width = buckets.length * SLOT;
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${title} over time. In all: ${describe(totals)}.`,
    },
    [0, HEIGHT / 2, HEIGHT].map((y) => svg("line", { x2: width, y1: y, y2: y })),
    buckets.map((bucket, at) => column(bucket, at, chart, top)),
  );
  const labels = (name, ...texts) =>
    html("div", { class: name, "aria-hidden": "true" }, texts.map((text) => html("span", {}, text)));
  const legend = layers.toReversed().map(({ tone, name }) => html("li", { class: tone }, name));
  return html(
    "figure",
    { class: "chart" },
    html("figcaption", {}, html("h3", {}, title), html("strong", {}, headline(totals))),
    html("p", { class: "hint" }, describe(totals)),
    html("div", { class: "plot" }, labels("scale", highest ? scale(top) : "", "0"), plot),
    labels("period", moment(buckets[0].at), "now"),
    html("ul", { class: "legend hint" }, legend),
  );
}
