// Why a file got no promise, and the one step that leads to one.
import { go, taskAddress } from "../addresses.js";
import { addToPool } from "../files/pool.js";
import { inWords } from "../report/promise.js";
import { button, errorPlace, linkButton } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { notice } from "../ui/notices.js";

const RANDOM = { rows: "measure" }, TEXT = "Label random rows of this file";
let last = null;

/** So that its rows can go to the pool without the file being chosen again. */
export function rememberFile(job, source) {
  last = { id: job.id, source };
}

function nextStep(job, errors, signal) {
  const labelling = taskAddress(job.task, "label", RANDOM);
  if (job.result.pool) return linkButton(TEXT, labelling, "primary");
  if (last?.id !== job.id) return linkButton(TEXT, taskAddress(job.task, "add", RANDOM), "primary");
  async function addAndLabel() {
    await addToPool(job.task, { ...last.source, signal }, {});
    go(labelling);
  }
  return button(TEXT, errors, addAndLabel, { kind: "primary" });
}

export function noPromise(job, manages, signal) {
  const promise = job.result?.guarantee ?? job.result?.recall_guarantee;
  if (!promise || promise.status === "met") return null;
  const errors = errorPlace();
  return notice(
    "unsure",
    h("p", h("strong", "These labels come with no promise. "), inWords(promise)),
    manages && h("div.actions", nextStep(job, errors, signal)),
    errors,
  );
}
