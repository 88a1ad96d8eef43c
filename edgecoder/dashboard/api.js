// Calls to the daemon, with this browser's key.

const KEY = "edgecoder.key";

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export class NoAnswer extends Error {}

/** Fires `change` when the key comes or goes, in this tab or another, and `answer` whenever the daemon answers. */
export const session = new EventTarget();
const changed = () => session.dispatchEvent(new Event("change"));
addEventListener("storage", ({ key }) => (key === KEY || key === null) && changed());

export const isSignedIn = () => localStorage.getItem(KEY) !== null;

async function send(path, options) {
  const response = await fetch(path, { cache: "no-store", ...options }).catch((cause) => {
    throw new NoAnswer("The daemon did not answer. Check that it runs, and try again.", { cause });
  });
  session.dispatchEvent(new Event("answer"));
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Refusal(body?.error?.message ?? `The daemon answered with status ${response.status}.`, response.status);
}

function posting(body, headers) {
  return { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
}

export async function signIn(code) {
  const response = await send("/v1/dashboard/session", posting({ code }));
  localStorage.setItem(KEY, (await response.json()).key);
}

export async function request(path, options = {}) {
  const key = localStorage.getItem(KEY);
  try {
    return await send(path, { ...options, headers: { ...options.headers, Authorization: `Bearer ${key}` } });
  } catch (error) {
    if (error.status === 401 && key === localStorage.getItem(KEY)) {
      localStorage.removeItem(KEY);
      changed();
    }
    throw error;
  }
}

export const get = async (path, signal) => (await request(path, { signal })).json();
export const post = async (path, body = {}, headers = {}) => (await request(path, posting(body, headers))).json();
export const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
export const jobPath = (id, tail = "") => `/v1/jobs/${encodeURIComponent(id)}${tail}`;
export const listJobs = (filter, signal) => get(`/v1/jobs?${new URLSearchParams(filter)}`, signal);
