// Every screen's address. It follows the #, so it can be reloaded behind any root path.
import { path, queryString } from "./api/http.js";

export const taskAddress = (task, screen = "", query) =>
  path`#/tasks/${task}` + (screen && `/${screen}`) + queryString(query);

export const jobAddress = (job, query) => path`#/jobs/${job.id}` + queryString(query);

export function currentAddress() {
  const [route, query] = location.hash.slice(1).split(/\?(.*)/);
  return { route: route || "/", query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Draws the present screen afresh. */
export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));

export function go(address) {
  if (location.hash === address) refresh();
  else location.hash = address;
}

/** Keeps a choice across a reload, without drawing the screen again. */
export function remember(changes) {
  const { route, query } = currentAddress();
  history.replaceState(null, "", `#${route}${queryString({ ...query, ...changes })}`);
}
