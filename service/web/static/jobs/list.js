// Links to jobs.
import { jobAddress } from "../addresses.js";
import { h } from "../ui/dom.js";
import { count, when } from "../ui/format.js";
import { badge } from "../ui/parts.js";
import { kindOf, stateOf } from "./names.js";

function item(job) {
  const facts = [job.task, job.kind === "batch" && count(job.total, "row"), when(job.created_at)];
  return h(
    "li.spread",
    h(
      "div",
      h("a", { href: jobAddress(job) }, kindOf(job)),
      h("p.note", facts.filter(Boolean).join(" · ")),
    ),
    badge(...stateOf(job)),
  );
}

export const jobList = (jobs) => h("ul.list", jobs.map(item));
