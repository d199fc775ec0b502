// Examples that may be mislabelled.
import { h } from "../ui/dom.js";
import { chance, count, rowText, tags } from "../ui/format.js";
import { card } from "../ui/parts.js";
import { table } from "../ui/table.js";

const TITLE = "Disputed rows", MOST_CHARACTERS = 400;

/** `corrections` has a control for each row under `editors`, and a `form` to put around them. */
export function disputedRows(disputed, corrections) {
  if (!disputed.length) return card(TITLE, "It doubts none of your labels.");
  const columns = ["Text", "Your label", "Looks like"];
  const rows = disputed.map((row) => [
    rowText(row.fields, MOST_CHARACTERS),
    tags(row.label),
    [tags(row.predicted || []), h("span.note", chance(row.confidence))],
  ]);
  const lead = "It would have given these examples another label.";
  const options = { stacked: true, most: 5 };
  if (!corrections) return card(TITLE, lead, table(TITLE, columns, rows, options));
  const editable = rows.map((cells, index) => [...cells, corrections.editors[index]]);
  return card(
    TITLE,
    `${lead} Where it is right, correct yours. That makes a new version, whose figures still ` +
      "count the old label, so that agreeing cannot flatter it.",
    corrections.form(table(TITLE, [...columns, "Right label"], editable, options)),
  );
}

export function withheldRows(rows) {
  if (!rows) return disputedRows([]);
  const doubted = `It doubts the label of ${count(rows, "example")}.`;
  return card(TITLE, `${doubted} This file holds no row's text, but the workbench shows it.`);
}
