// Each label's share of the pool.
import { bars } from "../charts/bars.js";
import { between, count, number, percent } from "../ui/format.js";
import { warnings } from "../ui/notices.js";
import { card } from "../ui/parts.js";

export function sharesResult({ result }) {
  const rows = result.shares.map(({ label, share, interval }) => ({
    label,
    share,
    interval,
    text: percent(share),
    note: `about ${count(Math.round(share * result.rows), "row")}` +
      (interval ? ` · ${between(interval)}` : ""),
  }));
  const lead = result.measured
    ? `Corrected for the classifier's mistakes, using the ${number(result.measured)} random rows ` +
      "that you labelled. The thin line shows where the true share very likely lies."
    : "These are only guesses. Label about 100 random rows to learn how far off they may be.";
  return card(
    `Shares of ${count(result.rows, "row")}`,
    lead,
    warnings(result.warnings),
    bars("Shares by label", rows),
  );
}
