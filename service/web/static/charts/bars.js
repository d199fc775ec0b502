// A bar for each label, the longest first.
import { h, svg } from "../ui/dom.js";
import { word } from "../ui/format.js";
import { folded } from "../ui/parts.js";

const BARS_SHOWN = 12;

/** A row has `label`, `share` and `text`, and may have an `interval` and a `note`. */
export function bars(
  title,
  rows,
  full = Math.max(1e-9, ...rows.map((r) => r.interval?.[1] ?? r.share)),
) {
  const at = (share) => `${100 * share / full}%`;
  const bar = ({ label, share, interval, text, note }) =>
    h(
      "li",
      h("div.spread", h("span", word(label), " ", note && h("span.note", note)), h("strong", text)),
      svg(
        "svg.bar",
        { "aria-hidden": "true" },
        svg("rect", { width: at(share), height: "100%", rx: 4 }),
        interval && svg("line", { x1: at(interval[0]), x2: at(interval[1]), y1: "50%", y2: "50%" }),
      ),
    );
  const ranked = rows.toSorted((a, b) => b.share - a.share), rest = ranked.slice(BARS_SHOWN);
  return [
    h("ul.bars", { "aria-label": title }, ranked.slice(0, BARS_SHOWN).map(bar)),
    rest.length > 0 && folded(`${rest.length} more`, h("ul.bars", rest.map(bar))),
  ];
}
