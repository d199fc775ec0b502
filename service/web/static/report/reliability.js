// Whether a version is right as often as it says.
import { percentAxis, plot } from "../charts/plot.js";
import { h } from "../ui/dom.js";
import { chance, percent } from "../ui/format.js";
import { card } from "../ui/parts.js";

export function reliabilityChart(groups) {
  const lowest = Math.min(...groups.flatMap((group) => [group.confidence, group.interval[0]]));
  const across = percentAxis("Its confidence", lowest), [start] = across.ticks;
  const said = groups.map((group) =>
    `When ${chance(group.confidence)} sure, it was right ${percent(group.accuracy)} of the time.`
  );
  return plot(said.join(" "), across, percentAxis("Right", lowest), ({ line, dot }) => [
    line("guide", [[start, start], [1, 1]]),
    groups.map(({ confidence, accuracy, interval }) => [
      line("whisker", interval.map((end) => [confidence, end])),
      dot("point", [confidence, accuracy]),
    ]),
  ]);
}

export function reliability(groups) {
  const title = "Can its confidence be trusted?";
  if (groups.length < 2) return card(title, "It takes about 50 examples to tell.");
  const meaning = `Each dot is about ${groups[0].rows} rows, and its bar shows how far chance ` +
    "could move it. Where the bars reach the dashed line, it is right as often as it says.";
  return card(
    title,
    "Confidence is how sure it says it is of an answer.",
    reliabilityChart(groups),
    h("p.note", meaning),
  );
}
