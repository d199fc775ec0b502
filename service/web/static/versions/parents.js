// Giving each label a parent.
import { form } from "../ui/actions.js";
import { fill, h, newId } from "../ui/dom.js";
import { field } from "../ui/fields.js";
import { word } from "../ui/format.js";

/** `save` gets each label's parent, without those that have none. */
export function parentsForm({ labels, config }, save) {
  const list = h("datalist", { id: newId() }), before = new Map(Object.entries(config.parents));
  const inputs = labels.map((label) =>
    h("input", { list: list.id, dir: "auto", maxlength: 200, value: before.get(label), onchange })
  );
  const chosen = () =>
    labels.map((label, place) => [label, inputs[place].value.trim()]).filter(([, name]) => name);
  function onchange() {
    const names = new Set(chosen().map(([, name]) => name));
    fill(list, [...names].map((value) => h("option", { value })));
  }
  onchange();
  return form(
    [
      h("p.note", "A row whose label is unsure can then still be accepted for its parent."),
      h("div.columns", labels.map((x, place) => field(["Parent of ", word(x)], inputs[place]))),
      list,
    ],
    "Save the parents",
    () => save(Object.fromEntries(chosen())),
    "plain",
  );
}
