// One sentence on what can be automated, and what to do next.
import { taskAddress } from "../addresses.js";
import { linkButton } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { count, percent } from "../ui/format.js";
import { isKept, promiseAtTarget } from "./promise.js";

const RANDOM = { rows: "measure" };

function nextStep({ task, pool_rows: poolRows, audit_share: auditShare }, version, usual) {
  const target = percent(usual.target_precision);
  const use = ["Use it", taskAddress(task, "use")],
    add = (query) => ["Add rows", taskAddress(task, "add", query)];
  const more = (query) =>
    poolRows ? ["Label more rows", taskAddress(task, "label", query)] : add(query);
  if (!version.active) {
    return ["This version is not in use.", ["See the versions", taskAddress(task, "versions")]];
  }
  if (usual.status === "refuted" || version.warnings.some(({ code }) => code === "drifted")) {
    return ["Next, label a random sample of today's rows, and add it.", add(RANDOM)];
  }
  if (usual.status === "refuted" && auditShare !== null) {
    return ["Next, make a version from live rows.", ["See the audit", taskAddress(task, "watch")]];
  }
  if (isKept(usual)) return [`Next, let it label ${poolRows ? "the pool" : "a file"}.`, use];
  if (usual.status === "too_few_examples") {
    const rows = count(usual.more_examples, "more random row");
    return [`To try for ${target}, label about ${rows}.`, more(RANDOM), use];
  }
  const lower = usual.best_target ? `, or ask for ${percent(usual.best_target)}, which is met` : "";
  return [`To get closer to ${target}, give it more examples${lower}.`, more(), use];
}

export function headline(task, version, findings) {
  const usual = promiseAtTarget(task, findings.promises), { tone, text } = version.verdict;
  const [next, first, second] = nextStep(task, version, usual);
  const target = percent(usual.target_precision);
  const sentence = isKept(usual)
    ? `It can label about ${percent(usual.accepted_share)} of your rows by itself, with at least ` +
      `${target} of them right.`
    : `It cannot yet be trusted to label rows by itself with ${target} of them right.`;
  const isSound = isKept(usual) && !usual.warnings.length;
  const shownTone = tone === "good" && !isSound ? "unsure" : tone;
  return h(
    `section.headline.${shownTone}`,
    h("div", h("h2", sentence), h("p", h("strong", next), " ", text)),
    h("div.actions", linkButton(...first, "primary"), second && linkButton(...second)),
  );
}
