// What is known of a version.
import { download } from "../api/download.js";
import { get, path } from "../api/http.js";
import { disputedRows } from "../report/disputed.js";
import { figures } from "../report/figures.js";
import { headline } from "../report/headline.js";
import { byLabel, confusions } from "../report/labels.js";
import { reliability } from "../report/reliability.js";
import { trade } from "../report/trade.js";
import { button, errorPlace } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { count, number, when } from "../ui/format.js";
import { warnings } from "../ui/notices.js";
import { card, folded } from "../ui/parts.js";
import { remember } from "../addresses.js";
import { noVersionYet } from "./task.js";

// The headline tells of a drift, and the method `wide` does not depend on the labels' own mass.
const matters = ({ code }, { method }) =>
  code !== "drifted" && !(code === "low_label_mass" && method === "wide");

function about(version, route) {
  const errors = errorPlace(), { comparison } = version;
  const name = `${version.task}-${version.version}-report.html`;
  const models = [version.model, version.config.embedding_model].filter(Boolean).join(" and ");
  return card(
    `About version ${version.version}`,
    `Made ${when(version.created_at)} with ${models}, by the method ${version.method}.`,
    comparison?.examples > 0 && h(
      "p",
      `On the ${count(comparison.examples, "row")} that it shares with the version before, it ` +
        `fixes ${number(comparison.fixed)} and breaks ${number(comparison.broken)}.`,
    ),
    folded("What the model is shown", h("pre", { dir: "auto" }, version.prompt)),
    h(
      "div.actions",
      button("Download the report", errors, () => download(`${route}/report`, { name })),
    ),
    h("p.note", "The downloaded report holds none of your rows' text."),
    errors,
  );
}

export async function reportScreen(visit) {
  const { task, query, signal } = visit;
  const asked = /^[1-9]\d{0,8}$/.test(query.version) ? query.version : task.active_version;
  if (!asked) return noVersionYet(visit);
  const route = path`tasks/${task.task}/versions/${asked}`;
  const [version, findings] = await Promise.all(
    [route, `${route}/findings`].map((each) => get(each, { signal })),
  );
  remember({ version: asked }); // so that a shared address goes on showing this version
  const { metrics } = findings;
  return [
    !version.active && h("p", h("strong", `This is version ${version.version}.`)),
    headline(task, version, findings),
    warnings(version.warnings.filter((each) => matters(each, version))),
    metrics && [
      figures(metrics, {
        multiLabel: version.config.multi_label,
        student: version.student,
        fields: version.field_accuracies,
        hasPool: task.pool_rows > 0,
      }),
      trade(visit, findings),
      h("div.columns.even", byLabel(metrics), confusions(findings.confusions)),
      disputedRows(version, findings.disputed),
    ],
    h("div.columns.even", metrics && reliability(findings.reliability), about(version, route)),
  ];
}
