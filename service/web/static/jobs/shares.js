// Each label's share of the pool, and of each group of its rows.
import { taskAddress } from "../addresses.js";
import { download } from "../api/download.js";
import { path } from "../api/http.js";
import { bars } from "../charts/bars.js";
import { overTime, shareAxis } from "../charts/over-time.js";
import { button, errorPlace, linkButton } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { between, count, number, percent, word } from "../ui/format.js";
import { warnings } from "../ui/notices.js";
import { card, folded } from "../ui/parts.js";
import { numeric, table } from "../ui/table.js";

const CHARTS_AT_FIRST = 6;

const nameOf = (group) => group.value ?? "(none)";

const bar = (label, { share, interval }, rows) => ({
  label,
  share,
  interval,
  text: percent(share),
  note: `about ${count(Math.round(share * rows), "row")}` +
    (interval ? ` · ${between(interval)}` : ""),
});

function wholePool({ id, task, result }) {
  const errors = errorPlace();
  const save = (format) => () =>
    download(path`tasks/${task}/shares/file`, { query: { job: id, format } });
  const barsOf = (title, shares) => bars(title, shares.map((x) => bar(x.label, x, result.rows)));
  const lead = result.measured
    ? `Corrected for the classifier's mistakes, using the ${number(result.measured)} random rows ` +
      "that you labelled. The thin line shows where the true share very likely lies."
    : "These are only guesses. Label about 100 random rows to learn how far off they may be.";
  const measure = taskAddress(task, "label", { rows: "measure" });
  return card(
    `Shares of ${count(result.rows, "row")}`,
    lead,
    warnings(result.warnings),
    h(
      "div.actions",
      button(
        "Download for Excel",
        errors,
        save("xlsx"),
        result.measured ? { kind: "primary" } : {},
      ),
      button("Download CSV", errors, save("csv")),
      linkButton("Label more random rows", measure, result.measured ? "plain" : "primary"),
    ),
    errors,
    barsOf("Shares by label", result.shares),
    result.parent_shares && [h("h3", "By parent"), barsOf("By parent", result.parent_shares)],
  );
}

/** A chart for each label or parent, the commonest first. `kind` names the list of shares. */
function charts(result, kind) {
  const dated = result.groups.filter((group) => group.value !== null);
  const isOverTime = result.period && dated.length > 1;
  const highest = dated.flatMap((group) => group[kind])
    .reduce((most, each) => Math.max(most, each.interval?.[1] ?? each.share), 0);
  function chart({ label }) {
    const place = result[kind].findIndex((each) => each.label === label);
    const points = dated.map((group) => ({ value: group.value, ...group[kind][place] }));
    const rows = result.groups.map((group) => bar(nameOf(group), group[kind][place], group.rows));
    return h(
      "div.stack.tight",
      h("h3", word(label)),
      isOverTime ? overTime(points, result.period, shareAxis(highest)) : bars(label, rows, 1),
    );
  }
  const ranked = result[kind].toSorted((a, b) => b.share - a.share);
  const rest = ranked.slice(CHARTS_AT_FIRST);
  return [
    h("div.columns", ranked.slice(0, CHARTS_AT_FIRST).map(chart)),
    rest.length > 0 && folded(`${rest.length} more`, h("div.columns", rest.map(chart))),
  ];
}

function byGroup(result) {
  const unit = result.period ?? result.by;
  const rows = result.groups.map((group) => [
    word(nameOf(group)),
    ...[group.rows, group.measured, group.more_measured].map(number),
  ]);
  const columns = [unit, ...["Rows", "Labelled at random", "More to label"].map(numeric)];
  return card(
    ["By ", word(unit)],
    "The true share very likely lies within the band or the thin line. A difference that is " +
      "smaller than that may be chance.",
    result.parent_shares && [charts(result, "parent_shares"), h("h2", "By label")],
    charts(result, "shares"),
    folded(
      "How many rows each rests on",
      h("p.note", "More to label: what it takes to know each share within 10 points either way."),
      table("Rows by group", columns, rows),
    ),
  );
}

export const sharesResult = (job) => [job.result.groups && byGroup(job.result), wholePool(job)];
