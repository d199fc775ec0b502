// What calibration changed, and how the method was chosen. It is folded, as few readers need it.
import { plot } from "../charts/plot.js";
import { h } from "../ui/dom.js";
import { count, number, percent } from "../ui/format.js";
import { folded } from "../ui/parts.js";
import { numeric, table } from "../ui/table.js";
import { reliabilityChart } from "./reliability.js";

const decimal = (value) => value.toFixed(3);

function entropyChart(bins) {
  const most = bins.at(-1).high;
  const tallest = 2 * Math.ceil(Math.max(1, ...bins.map((bin) => bin.right + bin.wrong)) / 2);
  const across = {
    title: "Entropy, in bits",
    ticks: [0, most / 2, most],
    format: (x) => x.toFixed(1),
  };
  const up = { title: "Rows", ticks: [0, tallest / 2, tallest], format: number };
  const sure = bins.slice(0, bins.length / 2);
  const total = (outcome) => sure.reduce((sum, bin) => sum + bin[outcome], 0);
  const said = `The surer half of the scale has ${count(total("right"), "right answer")} and ` +
    `${count(total("wrong"), "mistake")}.`;
  const box = ({ low, high }, from, to) => [[low, from], [low, to], [high, to], [high, from]];
  return plot(said, across, up, ({ area }) =>
    bins.map((bin) => [
      area("right", box(bin, 0, bin.right)),
      area("wrong", box(bin, bin.right, bin.right + bin.wrong)),
    ]));
}

/** Where the model's whole labels were not read, there is nothing from before. */
function beforeAndAfter(chart, before, after) {
  const titled = (title, data) =>
    data.length > 0 && h("figure", h("figcaption.note", title), chart(data));
  return h("div.columns", titled("Before calibration", before), titled("After calibration", after));
}

function scores({ raw, calibrated, ece_floor: floor }) {
  const rows = [["Before", raw], ["After", calibrated]].filter(([, each]) => each)
    .map(([name, each]) => [name, percent(each.accuracy), decimal(each.ece), decimal(each.nll)]);
  const columns = ["Calibration", ...["Accuracy", "ECE", "Log loss"].map(numeric)];
  return [
    table("Before and after calibration", columns, rows),
    h(
      "p.note",
      "ECE is the mean gap between its confidence and how often it is right. On this many rows, " +
        `perfect calibration would show ${decimal(floor)}.`,
    ),
  ];
}

function methods({ candidates, method }) {
  const rows = candidates.map((each) => [
    each.method === method ? `${each.method} (used)` : each.method,
    percent(each.accuracy),
    decimal(each.nll),
  ]);
  return rows.length > 0 && [
    h("h3", "Methods compared"),
    table("Methods compared", ["Method", numeric("Accuracy"), numeric("Log loss")], rows),
    h("p.note", "These scores were used for choosing, so they can flatter. Those above were not."),
  ];
}

export function calibration(version, findings) {
  const content = [
    scores(findings.metrics),
    h("h3", "Is it right as often as it says?"),
    beforeAndAfter(reliabilityChart, findings.raw_reliability, findings.reliability),
    h("h3", "How unsure is it?"),
    beforeAndAfter(entropyChart, findings.raw_entropy, findings.entropy),
    h("p.note", "Entropy is 0 when it is certain. Its mistakes, in red, should lie to the right."),
    methods(version),
  ];
  return h("div.card", folded("Before and after calibration", content));
}
