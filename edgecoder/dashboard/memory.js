// What this tab remembers across a reload or Back: drafts, and the user's place. It goes when the tab is closed.

const PREFIX = "edgecoder.";

export function recall(name, otherwise = null) {
  return JSON.parse(sessionStorage.getItem(PREFIX + name)) ?? otherwise;
}

/** Null forgets it. So does a value that does not fit, since an older one must not come back in its place. */
export function remember(name, value) {
  sessionStorage.removeItem(PREFIX + name);
  try {
    if (value !== null) sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
  } catch (error) {
    if (error.name !== "QuotaExceededError") throw error;
  }
}
