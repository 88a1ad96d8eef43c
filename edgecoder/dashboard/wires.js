// The lines from this node to its peers, drawn to wherever the layout has put them.

import { svg, update } from "./dom.js";

function curve(from, to, origin) {
  const middle = (box) => box.top + box.height / 2 - origin.top;
  const [startY, endY] = [middle(from), middle(to)];
  const isStacked = to.left < from.right && to.right > from.left;
  if (isStacked) return `M${from.left - origin.left} ${startY} H1 V${endY} H${to.left - origin.left}`;
  const sides = to.left > from.left ? [from.right, to.left] : [from.left, to.right];
  const [startX, endX] = sides.map((x) => x - origin.left);
  const bend = (startX + endX) / 2;
  return `M${startX} ${startY} C${bend} ${startY} ${bend} ${endY} ${endX} ${endY}`;
}

export function drawWires(canvas, nodes) {
  const own = nodes.querySelector(".lane-own .node")?.getBoundingClientRect();
  const origin = nodes.getBoundingClientRect();
  const ends = nodes.querySelectorAll(".lane:not(.lane-own, .crowded) .node, .crowded ul");
  const wire = (end) => {
    const isReachable = end.matches(".node:not(.offline), :has(.node:not(.offline))");
    const tier = end.closest(".lane-coordinator") ? "coordinator" : "edge";
    return svg("path", { class: isReachable ? tier : "offline", d: curve(own, end.getBoundingClientRect(), origin) });
  };
  update(canvas, [...ends].map(wire));
}
