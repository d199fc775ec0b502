// Whether the promise holds on live rows.
import { get, path } from "../api/http.js";
import { percentAxis, plot } from "../charts/plot.js";
import { fill, h } from "../ui/dom.js";
import { between, count, number, percent, when } from "../ui/format.js";
import { errorNotice, notice, warnings } from "../ui/notices.js";
import { numeric, table } from "../ui/table.js";

const STATUSES = {
  too_few: ["unsure", "Too early to tell", "Label more live rows."],
  holding: ["good", "The promise is holding", "Label a few live rows each day to keep watch."],
  refuted: [
    "bad",
    "The promise no longer holds",
    "No row is accepted now. Label about 100 live rows, and make a version from them.",
  ],
};

const NONE_WAITING = "Live rows come from the files that you label, and from programs' calls.";
// Rows that came at about one time, as a file's do, are charted in order.
const SHORTEST_SPAN = 10 * 60 * 1000;

export function auditStatus(audit) {
  if (!audit.labelled && !audit.waiting) {
    return [
      notice("plain", h("p", h("strong", "No live row has come yet")), h("p", NONE_WAITING)),
      warnings(audit.warnings),
    ];
  }
  const [tone, title, advice] = STATUSES[audit.status];
  const wrong = `${number(audit.wrong)} of ${count(audit.accepted, "accepted row")} wrong`;
  const target = percent(audit.target_precision);
  const soFar = audit.accepted > 0 && `${wrong}, where ${target} should be right. `;
  const isStuck = !audit.waiting && audit.status !== "holding";
  return [
    notice(
      tone,
      h("p", h("strong", title)),
      h("p", soFar, advice, isStuck && ` None is waiting. ${NONE_WAITING}`),
    ),
    h("p.note", `${count(audit.labelled, "live row")} labelled · ${number(audit.waiting)} waiting`),
    warnings(audit.warnings),
  ];
}

/** The status, for beside the labelling. Of answers that overlap, only the latest is shown. */
export function auditPanel(task, signal) {
  const node = h("div.stack");
  let latest = 0;
  async function refresh() {
    const turn = ++latest;
    const content = await get(path`tasks/${task}/audit`, { signal }).then(
      auditStatus,
      (error) => !signal.aborted && errorNotice(error),
    );
    if (turn === latest) fill(node, content);
  }
  refresh();
  return { node, refresh };
}

/** The axis, and each point's place on it. */
function timeAxis(series) {
  const [first, last] = [series[0].since, series.at(-1).until].map(Date.parse);
  if (last - first < SHORTEST_SPAN) {
    const ticks = [0, series.length + 1];
    const format = (tick) => tick ? "Last" : "First";
    const place = (point) => series.indexOf(point) + 1;
    return [{ title: "In the order that the rows came", ticks, format }, place];
  }
  const isOneDay = last - first < 24 * 3600 * 1000;
  const style = isOneDay ? { timeStyle: "short" } : { day: "numeric", month: "short" };
  const across = {
    title: "When the rows came",
    ticks: [first, (first + last) / 2, last],
    format: (time) => new Date(time).toLocaleString("en-GB", style),
  };
  return [across, (point) => (Date.parse(point.since) + Date.parse(point.until)) / 2];
}

function chart(series, target) {
  const [across, middle] = timeAxis(series);
  const lowest = Math.min(target, ...series.map((point) => point.interval[0]));
  const said = `Precision over time. The table gives its ${count(series.length, "point")}.`;
  return plot(said, across, percentAxis("Right", lowest), ({ line, dot }) => [
    line("guide", across.ticks.map((tick) => [tick, target])),
    line("curve", series.map((point) => [middle(point), point.precision])),
    series.map((point) => [
      line("whisker", point.interval.map((bound) => [middle(point), bound])),
      dot("point", [middle(point), point.precision]),
    ]),
  ]);
}

export function precisionOverTime({ series, target_precision: target }) {
  if (!series.length) return h("p.note", "The chart appears once accepted rows are labelled.");
  const rows = series.toReversed().map((point) => [
    when(point.until),
    number(point.accepted),
    percent(point.precision),
    between(point.interval),
  ]);
  const columns = ["Until", ...["Rows", "Right", "Likely"].map(numeric)];
  return h(
    "div.columns.even",
    h(
      "div.stack",
      chart(series, target),
      h(
        "p.note",
        "Each dot is a group of accepted rows, and its bar shows how far chance could move it. " +
          "The dashed line is the promise.",
      ),
    ),
    table("Precision over time", columns, rows, { most: 5 }),
  );
}
