// One label's share from period to period, in a band that shows its intervals.
import { percent } from "../ui/format.js";
import { plot } from "./plot.js";

const DAY = 24 * 3600 * 1000;

/** Where a period's name, such as 2024-Q3, falls in time. So a gap in the rows shows as one. */
function timeOf(name) {
  const [, year, kind, number] = /^(\d+)(?:-([WQ])(\d+))?/.exec(name);
  if (kind === "W") return Date.UTC(year, 0, 4) + 7 * DAY * (number - 1);
  return kind === "Q" ? Date.UTC(year, 3 * (number - 1)) : Date.parse(name);
}

/** An axis from nothing to a round share above `highest`. */
export function shareAxis(highest) {
  const step = [0.01, 0.025, 0.05, 0.1, 0.25].find((step) => highest <= 4 * step);
  const ticks = [0, 1, 2, 3, 4].map((index) => index * step);
  return { title: "Share", ticks, format: (tick) => `${+(100 * tick).toFixed(1)}%` };
}

/** A point has a period as its `value`, a `share`, and perhaps an `interval`. */
export function overTime(points, period, up) {
  const nameAt = new Map(points.map((point) => [timeOf(point.value), point.value]));
  const times = [...nameAt.keys()], middle = (times[0] + times.at(-1)) / 2;
  const central = times.find((time) => Math.abs(time - middle) < (middle - times[0]) / 3);
  const across = {
    title: period[0].toUpperCase() + period.slice(1),
    ticks: [times[0], central, times.at(-1)].filter((time) => time !== undefined),
    format: (time) => nameAt.get(time).slice(period === "day" ? 2 : 0),
  };
  const at = (pick) => points.map((point, index) => [times[index], pick(point)]);
  const said = points.map((point) => `${point.value}: ${percent(point.share)}.`).join(" ");
  return plot(said, across, up, ({ line, area, dot }) => [
    points[0].interval &&
    area("band", [...at((x) => x.interval[0]), ...at((x) => x.interval[1]).reverse()]),
    line("curve", at((point) => point.share)),
    points.length <= 24 && at((point) => point.share).map((place) => dot("point", place)),
  ]);
}
