// Axes and marks for small charts. They hold numbers only, never a user's text.
import { svg } from "../ui/dom.js";
import { percent } from "../ui/format.js";

const WIDTH = 360, HEIGHT = 230, LEFT = 54, RIGHT = 26, TOP = 10, BOTTOM = 42;

/** An axis in per cent, from a round number below `lowest` up to 100%. */
export function percentAxis(title, lowest = 0) {
  const step = lowest >= 0.8 ? 0.05 : lowest >= 0.5 ? 0.1 : 0.25;
  const steps = Math.max(Math.ceil((1 - lowest) / step - 1e-9), 2);
  const ticks = Array.from({ length: steps + 1 }, (_, index) => 1 - (steps - index) * step);
  return { title, ticks, format: (tick) => percent(Math.round(100 * tick) / 100) };
}

/** `marks` takes the functions that draw in the axes' units. `summary` is for screen readers. */
export function plot(summary, across, up, marks) {
  const part = ({ ticks }, value) => (value - ticks[0]) / (ticks.at(-1) - ticks[0]);
  const x = (value) => LEFT + part(across, value) * (WIDTH - LEFT - RIGHT);
  const y = (value) => HEIGHT - BOTTOM - part(up, value) * (HEIGHT - TOP - BOTTOM);
  const places = (points) => points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ");
  const line = (kind, points) => svg(`polyline.${kind}`, { points: places(points) });
  const area = (kind, points) => svg(`polygon.${kind}`, { points: places(points) });
  const dot = (kind, [a, b]) => svg(`circle.${kind}`, { cx: x(a), cy: y(b), r: 4.5 });
  const text = (left, top, anchor, words, more) =>
    svg("text", { x: left, y: top, "text-anchor": anchor, ...more }, words);
  return svg(
    "svg.plot",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": summary },
    up.ticks.map((tick) => [
      line("grid", [[across.ticks[0], tick], [across.ticks.at(-1), tick]]),
      text(LEFT - 7, y(tick) + 4, "end", up.format(tick)),
    ]),
    across.ticks.map((tick) => text(x(tick), HEIGHT - BOTTOM + 18, "middle", across.format(tick))),
    text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 5, "middle", across.title),
    text(-(HEIGHT - BOTTOM + TOP) / 2, 11, "middle", up.title, { transform: "rotate(-90)" }),
    marks({ line, area, dot }),
  );
}
