// Which of a file's columns hold the text.
import { h } from "../ui/dom.js";
import { field, select, ticks } from "../ui/fields.js";
import { Mistake } from "../ui/notices.js";
import { folded } from "../ui/parts.js";

// What a template can name.
const PLAIN_NAME = /^(?!(id|label|text|demonstration|representative)$)[\p{L}_][\p{L}\p{N}_ -]*$/u;
const OWN_MEANING = /^(id|label|text|labelled_by|demonstration|representative)$/;

const LIKE_A_DATE = /^\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(\D|$)|^(\w+,? ){1,3}\d{4}\b/;

/** A guess from a few cells, for choosing what to offer first. */
export function seemDates(cells) {
  const filled = cells.filter(Boolean);
  return filled.length > 0 && filled.every((cell) => LIKE_A_DATE.test(cell));
}

/** Columns of one name, as Jira writes a list, are offered once. */
export const namedColumns = (preview) =>
  [...Map.groupBy(preview.columns, (column) => column.name).values()]
    .map(([first]) => first).filter((column) => column.name.trim());

function likeliestText(columns, wanted) {
  const size = (column) => column.mean_length * column.distinct;
  return columns.find((column) => column.name.trim().toLowerCase() === wanted.toLowerCase()) ??
    columns.toSorted((a, b) => size(b) - size(a))[0];
}

/** `fields` are those of the task. A new task has none yet, and may take several columns. */
export function textColumns({ preview }, fields, onchange) {
  const columns = namedColumns(preview), names = columns.map((column) => column.name);
  if (!names.length) throw new Mistake("The file needs a first row with the columns' titles.");
  // The service lets one field come from a column of another name.
  const free = !fields || fields.includes("text") ? "text" : fields[0];
  const main = select(names, likeliestText(columns, free).name, onchange);
  const extra = ticks(
    "Also read",
    fields ? [] : names.filter((name) => PLAIN_NAME.test(name)),
    [],
    onchange,
  );
  const hints = ticks(
    "Take as hints",
    fields ? [] : names.filter((name) => !OWN_MEANING.test(name)),
    [],
    onchange,
  );
  const others = () =>
    (fields ?? extra.chosen()).filter((name) => fields ? name !== free : name !== main.value);
  const hint = fields?.length > 1
    ? `The file also needs these columns: ${others().join(", ")}.`
    : "What the model reads.";
  return {
    node: h(
      "div.stack.tight",
      field("Text column", main, hint),
      !fields && names.length > 2 && folded("Read more columns, such as a subject", extra.node),
      !fields && names.length > 1 && folded(
        "Check another model's labels",
        h("p.note", "Tick its label and its confidence. The task learns how far to trust them."),
        hints.node,
      ),
    ),
    used: () => [main.value, ...others(), ...hints.chosen()],
    features: hints.chosen,
    query: () => ({ text_column: main.value }),
    fields: () => fields ?? [...others(), "text"],
    template: () =>
      others().length
        ? others().map((name) => `${name}: {${name}}\n`).join("") + "Text: {text}\nLabel: {label}"
        : undefined,
  };
}
