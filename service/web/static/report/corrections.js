// Correcting the disputed rows.
import { go, jobAddress } from "../addresses.js";
import { path, startJob } from "../api/http.js";
import { form } from "../ui/actions.js";
import { select, ticks } from "../ui/fields.js";
import { Mistake } from "../ui/notices.js";
import { folded } from "../ui/parts.js";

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

export function corrections(version, disputed) {
  const editors = disputed.map((row) => editor(row, version.labels));
  async function save() {
    const examples = disputed.flatMap((row, index) => {
      const label = editors[index].chosen();
      return spelled(label) === spelled(row.label) ? [] : { ...row.fields, id: row.id, label };
    });
    if (!examples.length) throw new Mistake("No label has been changed yet.");
    go(jobAddress(await startJob(path`tasks/${version.task}/examples`, { examples })));
  }
  return {
    editors: editors.map(({ node }) => node),
    form: (content) => form(content, "Save the corrections", save, "plain"),
  };
}
