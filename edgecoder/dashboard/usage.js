// What this node's models did, for whom.

import { html, update } from "./dom.js";
import { duration, number } from "./format.js";
import { addSection, onSnapshot } from "./sections.js";
import { disclosure, empty, named, table } from "./widgets.js";

const HEADINGS = ["Member", "Model", "Requests", "Tokens read", "Tokens written", "Time"];

/** Two members may share a name, so a peer's id is shown too. */
function cellsOf({ member, member_id: id, model, requests, prompt_tokens: read, completion_tokens: written, seconds }) {
  const who = [named(member), html("span", { class: "hint" }, id ? ` ${id.slice(0, 8)}` : " (this node)")];
  return [who, named(model), number(requests), number(read), number(written), duration(seconds)];
}

export function startUsage() {
  const period = html("span", { class: "hint" });
  const body = addSection({ id: "usage", title: "Who used this node's models", before: "outbound", controls: period });
  const totals = html("div");
  const daily = html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "Usage by day" });
  const byDay = disclosure("By day", () => daily);
  body.append(totals, byDay);
  onSnapshot("usage", ({ days, rows, by_day: dailyRows }) => {
    update(period, `Last ${days} days`);
    byDay.hidden = rows.length === 0;
    const none = empty("Nobody yet", "Each request that a model here answers is counted.");
    update(totals, rows.length ? table(HEADINGS, rows.map((row) => ({ cells: cellsOf(row) }))) : none);
    update(daily, table(["Day", ...HEADINGS], dailyRows.map((row) => ({ cells: [row.day, ...cellsOf(row)] }))));
  });
}
