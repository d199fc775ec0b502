// Adds a file to a task's pool. What the service says of it is kept for the labelling screen.
import { path, upload } from "../api/http.js";

const unread = new Map();

export async function addToPool(task, source, settings, onProgress) {
  const { file, signal } = source, query = { ...source.query, ...settings };
  unread.set(task, await upload(path`tasks/${task}/pool`, file, { query, signal, onProgress }));
}

/** The answer to the last upload, once. */
export function lastUpload(task) {
  const added = unread.get(task);
  unread.delete(task);
  return added;
}
