// Long work: its progress, and then what came of it.
import { taskAddress } from "../addresses.js";
import { get, path } from "../api/http.js";
import { batchResult } from "../jobs/batch.js";
import { evaluationResult } from "../jobs/evaluation.js";
import { follow } from "../jobs/follow.js";
import { kindOf, sourceOf, stateOf } from "../jobs/names.js";
import { outdatedNotice } from "../jobs/outdated.js";
import { sharesResult } from "../jobs/shares.js";
import { linkButton } from "../ui/actions.js";
import { announce, fill, h } from "../ui/dom.js";
import { count, number, word } from "../ui/format.js";
import { errorNotice, notice } from "../ui/notices.js";
import { badge } from "../ui/parts.js";

// Every other kind makes a version, and leads to its report.
const RESULTS = { batch: batchResult, shares: sharesResult, evaluate: evaluationResult };
const STARTED_UNDER = { batch: "use", shares: "count" };

function outcome(job, signal, access) {
  if (job.status === "succeeded") {
    if (job.kind === "discover") {
      return location.replace(taskAddress(job.task, "categories", { job: job.id }));
    }
    if (RESULTS[job.kind]) return RESULTS[job.kind](job, signal, access);
    return location.replace(taskAddress(job.task, "report", { version: job.version }));
  }
  const isPartial = job.kind === "batch" && job.done > 0;
  const left = isPartial
    ? `${number(job.done)} of ${count(job.total, "row")} were labelled.`
    : "Nothing was changed.";
  return [
    job.error ? [errorNotice(job.error), h("p", left)] : notice("unsure", `Cancelled. ${left}`),
    isPartial && batchResult(job, signal, access),
    job.kind === "calibrate" && h("div.actions", linkButton("Start again", "#/new", "primary")),
  ];
}

export async function jobScreen({ parts: [id], signal, access }) {
  const job = await get(path`jobs/${id}`, { signal });
  const heading = h("h1", kindOf(job));
  const progress = h("div.card"), place = h("div.stack", progress);
  follow(job, progress, signal).then(async (ended) => {
    const mayBeOutdated = ended.status === "succeeded" && STARTED_UNDER[ended.kind];
    const outdated = mayBeOutdated && await outdatedNotice(ended, signal);
    heading.textContent = kindOf(ended);
    fill(place, outdated, outcome(ended, signal, access));
    announce(`${kindOf(ended)}: ${stateOf(ended)[1]}.`);
  }).catch((error) => signal.aborted || fill(place, errorNotice(error)));
  // A task's first version is what makes the task.
  const back = job.kind === "calibrate" ? h("a", { href: "#/" }, "← All tasks") : h(
    "a",
    { href: taskAddress(job.task, STARTED_UNDER[job.kind]) },
    `← Back to ${job.task}`,
  );
  const source = sourceOf(job);
  return [h("p", back), h("div.title", heading, badge("plain", word(source ?? job.task))), place];
}
