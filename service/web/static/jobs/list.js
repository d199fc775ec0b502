// A task's jobs, and links to them.
import { jobAddress } from "../addresses.js";
import { everyItem } from "../api/http.js";
import { h } from "../ui/dom.js";
import { count, when, word } from "../ui/format.js";
import { badge, folded } from "../ui/parts.js";
import { kindOf, sourceOf, stateOf } from "./names.js";

const JOBS_AT_FIRST = 6;

export async function jobsOf(task, kind, signal) {
  const jobs = await everyItem("jobs", { query: { limit: 1000 }, signal });
  return jobs.filter((job) => job.task === task && job.kind === kind);
}

function item(job) {
  const facts = [
    job.task,
    job.version && `version ${job.version}`,
    job.kind === "batch" && count(job.total, "row"),
    when(job.created_at),
  ];
  return h(
    "li.spread",
    h(
      "div",
      h("a", { href: jobAddress(job) }, word(sourceOf(job) ?? kindOf(job))),
      h("p.note", facts.filter(Boolean).join(" · ")),
    ),
    badge(...stateOf(job)),
  );
}

export function jobList(jobs) {
  const list = (some) => h("ul.list", some.map(item)), older = jobs.slice(JOBS_AT_FIRST);
  return [
    list(jobs.slice(0, JOBS_AT_FIRST)),
    older.length > 0 && folded(`${older.length} older`, list(older)),
  ];
}
