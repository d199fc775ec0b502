// Examples that may be mislabelled, and correcting them.
import { go, jobAddress } from "../addresses.js";
import { path, startJob } from "../api/http.js";
import { form } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { select, ticks } from "../ui/fields.js";
import { chance, rowText, tags } from "../ui/format.js";
import { Mistake } from "../ui/notices.js";
import { card, folded } from "../ui/parts.js";
import { table } from "../ui/table.js";

const MOST_CHARACTERS = 400;

function editor(row, labels) {
  if (Array.isArray(row.label)) {
    const boxes = ticks("Right labels", labels, row.label);
    return { node: folded("Change", boxes.node), chosen: boxes.chosen };
  }
  const node = select(labels, row.label);
  node.ariaLabel = `Right label for: ${Object.values(row.fields).join(" ").slice(0, 80)}`;
  return { node, chosen: () => node.value };
}

const spelled = (label) => JSON.stringify([label].flat().toSorted());

export function disputedRows(version, disputed) {
  const title = "Disputed rows";
  if (!disputed.length) return card(title, "It doubts none of your labels.");
  const editors = version.active ? disputed.map((row) => editor(row, version.labels)) : [];
  const columns = ["Text", "Your label", "Looks like", ...(version.active ? ["Right label"] : [])];
  const rows = disputed.map((row, index) =>
    [
      rowText(row.fields, MOST_CHARACTERS),
      tags(row.label),
      [tags(row.predicted || []), h("span.note", chance(row.confidence))],
      editors[index]?.node,
    ].slice(0, columns.length)
  );
  async function save() {
    const examples = disputed.flatMap((row, index) => {
      const label = editors[index].chosen();
      return spelled(label) === spelled(row.label) ? [] : { ...row.fields, id: row.id, label };
    });
    if (!examples.length) throw new Mistake("No label has been changed yet.");
    go(jobAddress(await startJob(path`tasks/${version.task}/examples`, { examples })));
  }
  const list = table(title, columns, rows, { stacked: true, most: 5 });
  return card(
    title,
    "It would have given these examples another label. Where it is right, correct yours. That " +
      "makes a new version, whose figures still count the old label, so that agreeing cannot flatter it.",
    version.active ? form(list, "Save the corrections", save, "plain") : list,
  );
}
