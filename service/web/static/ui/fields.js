// Labelled form controls.
import { h, newId } from "./dom.js";

export function field(label, control, hint) {
  control.id ||= newId();
  const note = hint && h("p.note", { id: newId() }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

/** An option is a value, or a value and its text. */
export function select(options, chosen, onchange = () => {}) {
  const pairs = options.map((option) => Array.isArray(option) ? option : [option, option]);
  return h(
    "select",
    { onchange },
    pairs.map(([value, text]) =>
      h("option", { value: String(value), selected: value === chosen }, String(text))
    ),
  );
}

export const checkbox = (attributes = {}) => h("input", { type: "checkbox", ...attributes });

export const choice = (input, text, hint) =>
  h("label.choice", input, h("span", text, hint && h("span.note", hint)));

/** Ticks for any number of `names`. */
export function ticks(legend, names, chosen = [], onchange = () => {}) {
  const boxes = names.map((name) => checkbox({ checked: chosen.includes(name), onchange }));
  const choices = boxes.map((box, index) => choice(box, h("bdi", names[index])));
  return {
    node: h("fieldset", h("legend", legend), h("div.ticks", choices)),
    chosen: () => names.filter((_, index) => boxes[index].checked),
  };
}
