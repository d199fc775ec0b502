// Saves an answer as a file. A plain link could not carry the key.
import { h } from "../ui/dom.js";
import { reaching, send } from "./http.js";

export async function download(route, { query, name } = {}) {
  const reply = await send("GET", route, { query });
  const given = /filename\*=utf-8''(.+)/.exec(reply.headers.get("Content-Disposition"));
  const href = URL.createObjectURL(await reaching(reply.blob()));
  h("a", { href, download: name ?? decodeURIComponent(given[1]) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
