// The labels that were found in a file, with a way to give them better names.
import { h } from "../ui/dom.js";
import { checkbox, choice } from "../ui/fields.js";
import { count, number, word } from "../ui/format.js";
import { Mistake, notice, warnings } from "../ui/notices.js";
import { folded } from "../ui/parts.js";
import { numeric, table } from "../ui/table.js";

export const MOST_LABELS = 500;
const TAGS_SHOWN = 20;

const spelled = (label) => String(label).trim();

export function foundLabels(found, mayRename) {
  const counts = new Map();
  for (const name of found.examples.flatMap((row) => row.label).map(spelled)) {
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  const ranked = [...counts].sort((a, b) => b[1] - a[1]);
  const inputs = new Map(
    ranked.slice(0, MOST_LABELS).map(([name]) => [
      name,
      h("input", { value: name, dir: "auto", maxlength: 200, "aria-label": `Name for ${name}` }),
    ]),
  );
  const renamed = (name) => inputs.get(spelled(name))?.value.trim() || name;
  const names = [...inputs].map(([name, input]) => [word(name), input, number(counts.get(name))]);
  const shown = ranked.slice(0, TAGS_SHOWN).map(([name, rows]) =>
    h("span.tag", word(name), " ", h("span.note", number(rows)))
  );
  const leaveOut = checkbox();
  const node = h(
    "div.stack.tight",
    h(
      "p",
      h("strong", `${count(found.examples.length, "example")} with ${count(counts.size, "label")}`),
    ),
    h("div.tags", shown, counts.size > TAGS_SHOWN && "…"),
    found.unlabelled > 0 && notice(
      "plain",
      `${count(found.unlabelled, "row")} without a label. `,
      "The whole file goes into the pool, with its labels as your answers. They teach the task, ",
      "and its figures come from the random rows that you label next.",
    ),
    counts.size > found.examples.length / 2 &&
      notice("unsure", "Most labels occur only once or twice. Is this the right column?"),
    warnings(found.warnings.map((detail) => ({ detail }))),
    found.unusable > 0 &&
      choice(leaveOut, `Leave out the ${count(found.unusable, "row")} that cannot be used`),
    mayRename && folded(
      "Rename the labels",
      h(
        "p.note",
        "The model reads the names, so plain words work better than codes. Labels with one name are merged.",
      ),
      table("Labels", ["In the file", "Name", numeric("Rows")], names),
    ),
  );
  function chosen() {
    if (found.unusable && !leaveOut.checked) {
      throw new Mistake(
        "Some rows cannot be used. Mend the file, or tick the box to leave them out.",
      );
    }
    const examples = found.examples.map((row) => ({
      ...row,
      label: Array.isArray(row.label) ? [...new Set(row.label.map(renamed))] : renamed(row.label),
    }));
    const renamings = [...inputs.keys()].filter((name) => renamed(name) !== name)
      .map((name) => `${name}\t${renamed(name)}`);
    const multiLabel = examples.some(({ label }) => Array.isArray(label) && label.length !== 1);
    return { examples, renamings, multiLabel };
  }
  return { node, chosen };
}
