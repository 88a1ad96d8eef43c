// The address bar's hash: `#job=ID`, with `&entry=SEQ` for one entry of its timeline.

const hash = () => new URLSearchParams(location.hash.slice(1));

export const currentRoute = () => ({ job: hash().get("job"), entry: Number(hash().get("entry")) || null });
export const linkTo = (job, entry) => `#${new URLSearchParams(entry ? { job, entry } : { job })}`;

/** Returns the sign-in code, and removes it from the address so that it stays out of the history. */
export function takeCode() {
  const rest = hash();
  const code = rest.get("code");
  if (code === null) return null;
  rest.delete("code");
  history.replaceState(null, "", rest.size ? `#${rest}` : location.pathname);
  return code;
}
