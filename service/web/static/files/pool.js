// Adds a file to a task's pool. What the service says of it is kept for the next screen.
import { path, upload } from "../api/http.js";
import { count } from "../ui/format.js";
import { notice, warnings } from "../ui/notices.js";

const unread = new Map();

export async function addToPool(task, source, settings, onProgress) {
  const { file, signal } = source, query = { ...source.query, ...settings };
  unread.set(task, await upload(path`tasks/${task}/pool`, file, { query, signal, onProgress }));
}

/** What the service said of the last upload, once. */
export function uploadNotices(task) {
  const added = unread.get(task);
  if (!unread.delete(task)) return null;
  const repeats = added.duplicates ? ` ${count(added.duplicates, "repeated row")} left out.` : "";
  const labels = added.labelled ? ` ${count(added.labelled, "label")} kept as answers.` : "";
  return [
    notice("good", `${count(added.added, "row")} added to the pool.${repeats}${labels}`),
    warnings(added.warnings),
  ];
}
