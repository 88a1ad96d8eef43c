// The mesh: this node in the middle, with edge peers on one side and coordinators on the other.

import { byId, html, svg, update } from "./dom.js";
import { NO_VALUE, counted, dotted, duration, number } from "./format.js";
import { named, table, withCommands } from "./widgets.js";
import { drawWires } from "./wires.js";

const MOST_CARDS = 3; // in one lane; with more, they shrink to chips
const MOST_SEGMENTS = 12;

const tierOf = (node) => (node.online ? (node.tier ?? "no model") : "offline");
const loadOf = ({ load, slots }) => (load === null ? NO_VALUE : `${load} running, ${counted(slots, "slot")}`);

/** A ring with one segment for each slot, filled for those in use. */
function loadRing({ load, slots }) {
  const count = Math.min(slots ?? 1, MOST_SEGMENTS);
  const filled = Math.ceil(((load ?? 0) * count) / (slots ?? 1));
  const length = count > 1 ? 100 / count - 4 : 100;
  const segments = Array.from({ length: count }, (_, at) =>
    svg("circle", {
      class: at < filled ? "used" : "free",
      r: 17,
      pathLength: 100,
      "stroke-dasharray": `${length} ${100 - length}`,
      transform: `rotate(${(360 * at) / count - 83})`,
    }),
  );
  const figure = svg("text", {}, load ?? NO_VALUE);
  return svg("svg", { class: "ring", viewBox: "-20 -20 40 40", "aria-hidden": "true" }, segments, figure);
}

function card(node) {
  const activity = node.load ? `${node.load} of ${node.slots} busy` : "idle";
  const state = dotted(
    html("span", { class: "tinted" }, tierOf(node)),
    node.online && activity,
    node.online && node.not_sharing && "not sharing",
    node.version && named(node.version),
  );
  const models = node.models.join(", ");
  return html(
    "li",
    { class: `node ${node.online ? (node.tier ?? "") : "offline"}`, "data-key": node.id, title: node.name },
    loadRing(node),
    html(
      "div",
      {},
      html("strong", { class: "clip" }, named(node.name)),
      html("span", { class: "hint clip" }, state),
      models && html("span", { class: "models hint mono clip", title: models }, models),
    ),
  );
}

function lane(key, title, nodes) {
  if (!nodes.length) return null;
  const isCrowded = nodes.length > MOST_CARDS;
  const onlineFirst = nodes.toSorted((one, other) => other.online - one.online);
  const list = html("ul", { "aria-label": title, tabindex: isCrowded && 0 }, onlineFirst.map(card));
  const heading = html("h3", {}, isCrowded ? `${title} (${nodes.length})` : title);
  return html("div", { class: `lane lane-${key} ${isCrowded ? "crowded" : ""}`, "data-key": key }, heading, list);
}

function modelLine({ name, tier, context, tokens_per_second: speed }) {
  const facts = dotted(tier, `${number(context)} context`, speed && `${Math.round(speed)} tokens/s`);
  return html("div", {}, named(name), " ", html("span", { class: "hint" }, facts));
}

function tableRow(node) {
  const heard = !node.online && node.last_contact_seconds && `Last heard ${duration(node.last_contact_seconds)} ago`;
  const notes = [node.problem, node.not_sharing && `Not sharing: ${node.not_sharing}`, heard].filter(Boolean);
  return {
    key: node.id,
    cells: [
      named(node.name),
      tierOf(node),
      node.version ?? NO_VALUE,
      node.address || NO_VALUE,
      loadOf(node),
      node.model_details.map(modelLine),
      notes.map((note) => html("div", {}, withCommands(note))),
    ],
  };
}

function warningAbout({ name }, text) {
  return html("p", { class: "callout warn" }, html("strong", {}, named(name), ": "), withCommands(text));
}

const redrawWires = () => drawWires(byId("mesh-wires"), byId("mesh-nodes"));

export function showMesh(node) {
  const { peers, advice, model_problems: problems } = node;
  const own = { ...node, online: true, address: node.addresses.join(", ") };
  const edges = peers.filter((peer) => peer.tier !== "coordinator");
  update(
    byId("mesh-nodes"),
    lane("edge", edges.every((peer) => peer.tier) ? "Edge peers" : "Other peers", edges),
    lane("own", "This node", [own]),
    lane("coordinator", "Coordinators", peers.filter((peer) => peer.tier === "coordinator")),
  );
  const online = peers.filter((peer) => peer.online).length;
  update(byId("mesh-counts"), peers.length ? `${online} of ${counted(peers.length, "peer")} online` : "No peers");
  update(
    byId("mesh-advice"),
    problems.map((text) => html("p", { class: "callout warn" }, withCommands(text))),
    peers.map((peer) => (peer.warnings ?? []).map((text) => warningAbout(peer, text))),
    advice.map((text) => html("p", { class: `callout ${peers.length ? "warn" : ""}` }, withCommands(text))),
  );
  const headings = ["Node", "Tier", "Version", "Address", "Load", "Models", "Notes"];
  update(byId("mesh-table"), table(headings, [own, ...peers].map(tableRow)));
  redrawWires();
}

export function startMesh() {
  new ResizeObserver(redrawWires).observe(byId("mesh-nodes"));
}
