// A version's report. It is also saved as a file, so nothing that it imports may call the service.
import { fill, h } from "../ui/dom.js";
import { count, number, when } from "../ui/format.js";
import { warnings } from "../ui/notices.js";
import { card, folded } from "../ui/parts.js";
import { calibration } from "./calibration.js";
import { disputedRows, withheldRows } from "./disputed.js";
import { FEWEST_ROWS, figures } from "./figures.js";
import { headline } from "./headline.js";
import { byLabel, byParent, confusions, rareLabels } from "./labels.js";
import { promiseAt } from "./promise.js";
import { reliability } from "./reliability.js";
import { trade } from "./trade.js";

// The headline tells of a drift, and the method `wide` does not depend on the labels' own mass.
const matters = ({ code }, { method }) =>
  code !== "drifted" && !(code === "low_label_mass" && method === "wide");

function about(version, saving) {
  const { comparison } = version;
  const models = [version.model, version.config.embedding_model].filter(Boolean).join(" and ");
  return card(
    `About version ${version.version}`,
    `Made ${when(version.created_at)} with ${models}, by the method ${version.method}.`,
    comparison?.examples > 0 && h(
      "p",
      `On the ${count(comparison.examples, "row")} that it shares with the version before, it ` +
        `fixes ${number(comparison.fixed)} and breaks ${number(comparison.broken)}.`,
    ),
    version.prompt && folded("What the model is shown", h("pre", { dir: "auto" }, version.prompt)),
    saving,
  );
}

/**
 * Where the rows' text is withheld, there is `disputedCount` and no `findings.disputed`. `actions`
 * are what only the workbench can do: `next`, `onTarget`, `corrections` and `saving`.
 */
export function report({ version, findings, target, disputedCount }, actions = {}) {
  const { metrics, disputed } = findings;
  const top = h("div");
  function showHeadline(precision) {
    const promise = promiseAt(precision, findings.promises);
    fill(top, headline(version.verdict, promise, actions.next?.(promise)));
  }
  function onRest(precision) {
    showHeadline(precision);
    return actions.onTarget?.(precision);
  }
  showHeadline(target);
  return [
    top,
    warnings(version.warnings.filter((each) => matters(each, version))),
    metrics && [
      figures(metrics, {
        multiLabel: version.config.multi_label,
        student: version.student,
        fields: version.field_accuracies,
        fresh: findings.fresh,
      }),
      trade(findings, target, onRest),
      rareLabels(findings.recalls),
      h("div.columns.even", byLabel(metrics), confusions(findings.confusions)),
      byParent(findings.parents),
      disputed ? disputedRows(disputed, actions.corrections) : withheldRows(disputedCount),
    ],
    h(
      "div.columns.even",
      metrics && reliability(findings.reliability),
      about(version, actions.saving),
    ),
    metrics?.examples >= FEWEST_ROWS && calibration(version, findings),
  ];
}
