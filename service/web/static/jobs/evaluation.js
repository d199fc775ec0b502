// How a version did on fresh rows.
import { h } from "../ui/dom.js";
import { count, percent } from "../ui/format.js";
import { notice, warnings } from "../ui/notices.js";
import { figures } from "../report/figures.js";
import { card } from "../ui/parts.js";

export function evaluationResult({ result: { metrics, drift, version, warnings: notices } }) {
  const right = `Version ${version} got ${percent(metrics.calibrated.accuracy)} of ` +
    `${count(metrics.examples, "fresh row")} right.`;
  const against = drift && ` The estimate was ${percent(drift.estimated_accuracy)}.`;
  return card(
    "The result",
    null,
    notice(drift?.drifted ? "bad" : "plain", h("p", h("strong", right), against)),
    warnings(notices),
    figures(metrics),
  );
}
