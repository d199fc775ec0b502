// Each label's results, and which labels are taken for which.
import { number, percent, tags } from "../ui/format.js";
import { card } from "../ui/parts.js";
import { numeric, table } from "../ui/table.js";
import { inWords } from "./promise.js";

function scoresTable(title, scores) {
  const rows = scores.toSorted((a, b) => (a.f1 ?? 0) - (b.f1 ?? 0)).map((row) => [
    tags(row.label),
    number(row.examples),
    percent(row.precision),
    percent(row.recall),
  ]);
  const columns = [title, ...["Rows", "Precision", "Recall"].map(numeric)];
  return table(`Results by ${title.toLowerCase()}`, columns, rows);
}

export const byParent = (parents) =>
  parents && card(
    "Each parent, weakest first",
    `The parent is right about ${percent(parents.accuracy)} of the time.`,
    scoresTable("Parent", parents.by_parent),
  );

export function byLabel(metrics) {
  return card(
    "Each label, weakest first",
    "Precision: of the rows given this label, how many have it. " +
      "Recall: of the rows that have it, how many were found.",
    scoresTable("Label", metrics.by_label),
  );
}

export function confusions(found) {
  const title = "What does it confuse?";
  if (!found.length) return card(title, "On these rows it gave no label in place of another.");
  const rows = found.map((row) => [tags(row.label), tags(row.predicted), number(row.count)]);
  return card(
    title,
    "Two labels that are often confused need more examples, or may be better merged.",
    table("Confusions", ["Your label", "Taken for", numeric("Rows")], rows, { most: 6 }),
  );
}

export function rareLabels(recalls) {
  const rows = recalls.map((promise) => [tags(promise.label), inWords(promise)]);
  return rows.length > 0 && card(
    "How much must be read to find a rare label?",
    "A person reads the flagged rows.",
    table("Rare labels", ["Label", "Promise"], rows, { stacked: true }),
  );
}
