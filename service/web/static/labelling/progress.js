// How far labelling has come, and whether to go on.
import { get, path } from "../api/http.js";
import { bars } from "../charts/bars.js";
import { percentAxis, plot } from "../charts/plot.js";
import { fill, h } from "../ui/dom.js";
import { between, count, number, percent } from "../ui/format.js";
import { errorNotice, notice, waiting, warnings } from "../ui/notices.js";

const ADVICE = {
  go_on: ["plain", "Go on labelling"],
  measure_more: ["unsure", "Label more random rows"],
  stop: ["good", "You can stop"],
};
// A quick labeller asks once in this time, and not after every row.
const PAUSE = 2000;

function learningCurve(curve) {
  if (curve.length < 2) {
    return h(
      "p.note",
      "The learning curve appears once some random rows are labelled. The first comes after about 20 rows.",
    );
  }
  const last = curve.at(-1), lowest = Math.min(...curve.map((point) => point.interval[0]));
  const across = {
    title: "Rows labelled",
    ticks: [0, ...curve.slice(-3).map((point) => point.labels)],
    format: number,
  };
  const edge = (side) => curve.map((point) => [point.labels, point.interval[side]]);
  const points = curve.map((point) => [point.labels, point.accuracy]);
  const said = curve.map((point) => `${percent(point.accuracy)} right from ${point.labels} rows.`);
  return [
    plot(said.join(" "), across, percentAxis("Accuracy", lowest), ({ line, area, dot }) => [
      area("band", [...edge(0), ...edge(1).reverse()]),
      line("curve", points),
      points.map((point) => dot("point", point)),
    ]),
    h(
      "p.note",
      `Its accuracy is now about ${between(last.interval)}, as the band shows. ` +
        "Once the curve is flat and the band narrow, more labels add little.",
    ),
  ];
}

function chartsOf(found) {
  const counts = Object.entries(found.by_label).filter(([, rows]) => rows)
    .map(([label, rows]) => ({ label, share: rows, text: number(rows) }));
  return [learningCurve(found.curve), counts.length > 0 && bars("Rows by label", counts)];
}

function adviceOf(found, counter, onAdvice) {
  const [tone, title] = ADVICE[found.advice.action] ?? ["plain", "Advice"];
  return [
    h(
      "div",
      h("p", counter, ` of ${count(found.rows, "row")} labelled`),
      h("p.note", `${number(found.measured)} random · ${number(found.skipped)} skipped`),
    ),
    notice(
      tone,
      h("p", h("strong", title)),
      h("p", found.advice.reason),
      onAdvice(found.advice.action),
    ),
    warnings(found.warnings),
  ];
}

/**
 * It never holds up the labelling, as drawing the curve can take seconds. `onAdvice` may give
 * something to show with the advice.
 */
export function progressPanel(task, labeller, signal, onAdvice) {
  const advice = h("div.stack", waiting("Working out whether more labels would help…"));
  const charts = h("div.stack");
  const counter = h("strong.value");
  let isStale = false, isLoading = false;
  async function refresh(labelled) {
    if (labelled !== undefined) fill(counter, number(labelled));
    isStale = true;
    if (isLoading) return;
    isLoading = true;
    while (isStale && !signal.aborted) {
      isStale = false;
      try {
        const found = await get(path`tasks/${task}/progress`, { query: { labeller }, signal });
        if (!isStale || !counter.textContent) fill(counter, number(found.labelled));
        fill(advice, adviceOf(found, counter, onAdvice));
        fill(charts, chartsOf(found));
      } catch (error) {
        if (!signal.aborted) fill(advice, errorNotice(error));
      }
      await new Promise((resolve) => setTimeout(resolve, PAUSE));
    }
    isLoading = false;
  }
  refresh();
  return { advice, charts, refresh };
}
