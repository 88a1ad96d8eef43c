// A node:test reporter that writes each test's outcome in the form that the Python recorder uses.

import { appendFileSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";

const MOST_TEXT = 20_000;
const { reports, root } = JSON.parse(readFileSync(process.env.EDGECODER_ORDERS, "utf8"));
const tell = (facts) => appendFileSync(`${reports}/${process.pid}.jsonl`, `${JSON.stringify(facts)}\n`);
const relative = (file = "") => (file.startsWith("file:") ? fileURLToPath(file) : file).replace(`${root}/`, "");

function failure(error, printed) {
  const cause = error?.cause ?? error;
  const text = [printed, cause?.stack ?? inspect(cause)].join("\n").trim();
  return { text: text.slice(-MOST_TEXT), message: printed ? "" : String(cause).slice(0, MOST_TEXT) };
}

export default async function* report(events) {
  const open = new Map();
  const printed = new Map();
  for await (const { type, data } of events) {
    const file = relative(data?.file);
    if (type === "test:stderr") printed.set(file, ((printed.get(file) ?? "") + data.message).slice(-MOST_TEXT));
    if (type === "test:start") open.set(file, [...(open.get(file) ?? []).slice(0, data.nesting), data.name]);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, type: kind } = data.details ?? {};
    const isFile = data.nesting === 0 && /\.[cm]?[jt]sx?$/.test(data.name) && file.endsWith(relative(data.name));
    const isGroup = isFile || kind === "suite";
    if (error?.failureType === "subtestsFailed" || (kind === "suite" && !error && !data.skip)) continue;
    const test = isFile ? file : [file, ...(open.get(file) ?? []).slice(0, data.nesting), data.name].join("::");
    const failed = error?.failureType === "testTimeoutFailure" ? "timeout" : "failed";
    const status = data.skip || data.todo ? "skipped" : error ? failed : "passed";
    const reason = [data.skip, data.todo].find((said) => typeof said === "string") ?? "";
    const told = error ? failure(error, isFile ? printed.get(file) : "") : { message: reason };
    tell({ test, status, is_group: isGroup && !!error, is_file: isFile, line: data.line ?? 0, ...told });
    yield `${status} ${test}\n${error ? `${told.text}\n` : ""}`;
  }
}
