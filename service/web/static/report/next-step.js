// The one thing to do after reading a report.
import { taskAddress } from "../addresses.js";
import { linkButton } from "../ui/actions.js";
import { count, percent } from "../ui/format.js";
import { isKept } from "./promise.js";

const RANDOM = { rows: "measure" };

/** Its `text` and its `links`. `promise` is the one at the task's target. */
export function nextStep({ task, pool_rows: poolRows, audit_share: auditShare }, version, promise) {
  const target = percent(promise.target_precision);
  const to = (name, tab, query) => linkButton(name, taskAddress(task, tab, query), "primary");
  const more = (query) =>
    poolRows ? to("Label more rows", "label", query) : to("Add rows", "add", query);
  const useAnyway = linkButton("Use it", taskAddress(task, "use"));
  const step = (text, ...links) => ({ text, links });

  if (!version.active) {
    return step("This version is not in use.", to("See the versions", "versions"));
  }
  if (promise.status === "refuted" && auditShare !== null) {
    return step("Next, make a version from live rows.", to("See the audit", "watch"));
  }
  if (promise.status === "refuted" || version.warnings.some(({ code }) => code === "drifted")) {
    const text = "Next, label a random sample of today's rows, and add it.";
    return step(text, to("Add rows", "add", RANDOM));
  }
  if (isKept(promise)) {
    return step(`Next, let it label ${poolRows ? "the pool" : "a file"}.`, to("Use it", "use"));
  }
  if (promise.status === "too_few_examples") {
    const rows = count(promise.more_examples, "more random row");
    return step(`To try for ${target}, label about ${rows}.`, more(RANDOM), useAnyway);
  }
  const best = promise.best_target;
  const lower = best ? `, or ask for ${percent(best)}, which is met` : "";
  return step(`To get closer to ${target}, give it more examples${lower}.`, more(), useAnyway);
}
