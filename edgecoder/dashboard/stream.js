// Server-sent events over fetch, since EventSource cannot send a key.

import { Refusal, request } from "./api.js";

const SILENCE_MS = 20_000; // four missed heartbeats
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 4000;

/** Returns a function that parses events from pieces of text, which may be cut anywhere. */
export function eventParser(onEvent) {
  let partial = "";
  let fields = { data: [] };
  return (text) => {
    const lines = text.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const line of lines) {
      const [, name, value] = /^([^:\r]*):? ?([^\r]*)/.exec(line);
      if (name === "data") fields.data.push(value);
      else if (name === "event" || name === "id") fields[name] = value;
      else if (line === "" || line === "\r") {
        const { event, id, data } = fields;
        fields = { data: [] };
        if (data.length) onEvent(event, JSON.parse(data.join("\n")), id);
      }
    }
  };
}

async function read(path, headers, signal, feed) {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  // A browser allows six connections to one host, so tabs left in the background must not hold any.
  document.addEventListener("visibilitychange", hangUp, { signal: connection.signal });
  let silence = setTimeout(hangUp, SILENCE_MS);
  try {
    const response = await request(path, { headers, signal: AbortSignal.any([signal, connection.signal]) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk = await reader.read(); !chunk.done && !signal.aborted; chunk = await reader.read()) {
      clearTimeout(silence);
      silence = setTimeout(hangUp, SILENCE_MS);
      feed(chunk.value);
    }
  } finally {
    clearTimeout(silence);
    hangUp();
  }
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const shown = () => new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

/**
 * Follow a stream across lost connections, until `signal` aborts or it ends with `isComplete()` true.
 * Rejects if the daemon refuses it, since asking again would not help.
 */
export async function follow(path, { signal, onEvent, onLost = () => {}, isComplete = () => false, lastId = null }) {
  let retry = FIRST_RETRY_MS;
  const deliver = (kind, data, id) => {
    if (kind === "error") throw new Refusal(data.error.message, 500);
    lastId = id ?? lastId;
    retry = FIRST_RETRY_MS;
    try {
      onEvent(kind, data);
    } catch (error) {
      reportError(error); // a fault in drawing is not a lost connection
    }
  };
  while (!signal.aborted) {
    if (document.hidden) {
      await shown();
      continue;
    }
    let reason = null;
    try {
      await read(path, lastId === null ? {} : { "Last-Event-ID": lastId }, signal, eventParser(deliver));
      if (isComplete()) return;
    } catch (error) {
      if (error instanceof Refusal && error.status < 500) throw error;
      if (error instanceof Refusal) reason = error.message;
    }
    if (signal.aborted || document.hidden) continue;
    onLost(reason);
    await pause(retry);
    retry = Math.min(retry * 2, LONGEST_RETRY_MS);
  }
}
