// New versions from the same examples: with labels renamed or nested, or with today's model.
import { go, jobAddress } from "../addresses.js";
import { everyItem, get, path, startJob } from "../api/http.js";
import { form, loadedLater } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { field, select } from "../ui/fields.js";
import { Mistake } from "../ui/notices.js";
import { card, folded } from "../ui/parts.js";
import { parentsForm } from "./parents.js";

export function remake({ task: { task }, active, signal }) {
  const start = async (body) => go(jobAddress(await startJob(path`tasks/${task}/examples`, body)));
  async function renaming(signal) {
    const old = select(
      await everyItem(path`tasks/${task}/versions/${active.version}/labels`, { signal }),
    );
    const name = h("input", { dir: "auto", required: true, maxlength: 200 });
    const fields = h(
      "div.columns",
      field("Label", old),
      field("New name", name, "Another label's name merges the two."),
    );
    async function rename() {
      const wanted = name.value.trim();
      if (!wanted || wanted === old.value) throw new Mistake("Give the label another name.");
      await start({ rename_labels: { [old.value]: wanted } });
    }
    return form(fields, "Rename", rename, "plain");
  }
  async function nesting(signal) {
    const version = await get(path`tasks/${task}/versions/${active.version}`, { signal });
    return parentsForm(version, (parents) => start({ parents }));
  }
  return card(
    "Change",
    "Each of these makes a new version.",
    folded("Rename or merge a label", loadedLater(signal, "Loading…", renaming)),
    !active.multi_label &&
      folded("Put labels under parents", loadedLater(signal, "Loading…", nesting)),
    folded(
      "Make the version again",
      form(
        h("p.note", "From the same examples, with the model that the service has now."),
        "Make it again",
        () => start({}),
        "plain",
      ),
    ),
  );
}
