// Every request to the service.
import { ROOT, storedKey } from "./session.js";

export class ApiError extends Error {
  constructor({ code, detail, status, rows }) {
    super(detail);
    Object.assign(this, { code, status, rows });
  }
}

/** Whether the same request could succeed later. */
export const mayPass = (error) => error.code === "unreachable" || error.status >= 500;

const unreachable = () => new ApiError({ code: "unreachable", detail: "No answer came." });

function refusal(status, text) {
  try {
    const problem = JSON.parse(text);
    if (problem.code) return new ApiError(problem);
  } catch {
    // A proxy's own error page.
  }
  const code = status === 413 ? "body_too_large" : "unreachable";
  return new ApiError({ code, detail: `The answer had the status ${status}.`, status });
}

/** A tag for paths, which escapes what is put in. */
export const path = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** Lists are repeated, and empty values left out. */
export function queryString(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().filter((each) => each !== "").map((each) => [name, each])
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

const addressOf = (route, query) => new URL(route + queryString(query), ROOT);

export async function send(method, route, options = {}) {
  const { query, json, job, key = storedKey(), signal, keepalive } = options;
  const headers = {};
  if (key) headers.Authorization = `Bearer ${key}`;
  if (json) headers["Content-Type"] = "application/json";
  if (job) headers.Prefer = "respond-async";
  const request = { method, headers, body: JSON.stringify(json), signal, keepalive };
  const reply = await reaching(fetch(addressOf(route, query), request));
  if (!reply.ok) throw refusal(reply.status, await reaching(reply.text()));
  return reply;
}

export async function reaching(promise) {
  try {
    return await promise;
  } catch (error) {
    throw error.name === "AbortError" ? error : unreachable();
  }
}

const parsed = (reply) => reply.status === 204 ? null : reaching(reply.json());

export const get = (route, options) => send("GET", route, options).then(parsed);
export const post = (route, json, options) =>
  send("POST", route, { json, ...options }).then(parsed);
export const put = (route, json) => send("PUT", route, { json }).then(parsed);
export const remove = (route, options) => send("DELETE", route, options).then(parsed);
export const startJob = (route, json) => post(route, json, { job: true });

export async function everyItem(route, options) {
  const items = [];
  let cursor;
  do {
    const page = await get(route, { ...options, query: { ...options?.query, cursor } });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/** The first `most` lines of an NDJSON answer. The rest is not fetched. */
export async function firstLines(route, most, options) {
  const reply = await send("GET", route, options);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  const lines = [];
  for (let rest = ""; lines.length < most;) {
    const { done, value } = await reaching(reader.read());
    if (done) break;
    const whole = (rest + value).split("\n");
    rest = whole.pop();
    for (const line of whole) lines.push(JSON.parse(line));
  }
  await reader.cancel();
  return lines.slice(0, most);
}

/** Unlike `fetch`, this tells how far the upload has come. */
export function upload(route, file, { query, signal, onProgress }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("POST", addressOf(route, query));
    if (storedKey()) request.setRequestHeader("Authorization", `Bearer ${storedKey()}`);
    request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    request.onerror = () => reject(unreachable());
    request.onabort = () => reject(signal.reason);
    request.onload = () => {
      if (request.status < 300) resolve(JSON.parse(request.responseText));
      else reject(refusal(request.status, request.responseText));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}
