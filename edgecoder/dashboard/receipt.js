// Saving a job's receipt.

import { jobPath, request } from "./api.js";
import { html } from "./dom.js";
import { download } from "./widgets.js";

/** If the receipt holds a secret, `notice` shows the daemon's warning, and nothing is saved until the user agrees. */
export async function saveReceipt(id, notice) {
  const response = await request(jobPath(id, "/receipt"));
  const [warning, content] = [response.headers.get("x-edgecoder-warning"), await response.blob()];
  const click = () => download(`receipt-${id}.json`, content);
  if (!warning) return click();
  const anyway = html("button", { type: "button", click }, "Download anyway");
  return notice.replaceChildren(html("strong", {}, "Warning: "), warning, " ", anyway);
}
