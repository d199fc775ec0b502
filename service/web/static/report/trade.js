// How much can be automated, at each precision.
import { percentAxis, plot } from "../charts/plot.js";
import { fill, h } from "../ui/dom.js";
import { percent } from "../ui/format.js";
import { card } from "../ui/parts.js";
import { FEWEST_ROWS } from "./figures.js";
import { isKept, promiseSlider } from "./promise.js";

function chart(curve, promise) {
  const target = promise.target_precision, share = promise.accepted_share;
  const lowest = Math.min(target, 0.8, ...curve.map((point) => point.precision));
  const up = percentAxis("Right", lowest), floor = up.ticks[0];
  return plot(
    `Taking every row, ${percent(curve.at(-1).precision)} were right.`,
    percentAxis("Share of rows, surest first"),
    up,
    ({ line, area, dot }) => [
      isKept(promise) && area("band", [[0, floor], [0, 1], [share, 1], [share, floor]]),
      line("guide", [[0, target], [1, target]]),
      line("curve", curve.map((point) => [point.share, point.precision])),
      isKept(promise) && dot("point", [share, target]),
    ],
  );
}

export function trade({ metrics, promises, curve }, target, onRest) {
  const place = h("div"), hasCurve = metrics.examples >= FEWEST_ROWS;
  const draw = () => hasCurve && fill(place, chart(curve, slider.chosen()));
  const slider = promiseSlider(target, promises, { onMove: draw, onRest });
  draw();
  const promise = "A promise holds at least 9 times in 10, on rows like your " +
    "examples, so it is more cautious than the curve of what happened on them.";
  return card(
    "How much can be automated?",
    null,
    h(
      "div.columns",
      h("div.stack", slider.node, hasCurve && h("p.note", promise)),
      hasCurve && place,
    ),
  );
}
