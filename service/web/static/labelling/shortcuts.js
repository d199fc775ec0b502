// Single keys for labelling. They can be switched off, as speech input sets them off by accident.
import { h } from "../ui/dom.js";
import { checkbox, choice } from "../ui/fields.js";

const NAME = "linc shortcuts off";

/** `actions` has a function for each key. */
export function shortcuts(actions, signal) {
  const onchange = () =>
    box.checked ? localStorage.removeItem(NAME) : localStorage.setItem(NAME, "1");
  const box = checkbox({ checked: !localStorage.getItem(NAME), onchange });
  addEventListener("keydown", (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    const { target } = event;
    // Enter in the empty search for a label means what it means on the row.
    const isSpare = event.key === "Enter" && target.matches(".desk input[type=search]");
    const isTaken = target.closest("input:not([type=checkbox]), select, form, dialog") ||
      (event.key === "Enter" && target.closest("a, button, summary"));
    const isPlain =
      !(event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.isComposing);
    if (!action || !box.checked || !isPlain || (isTaken && !isSpare)) return;
    event.preventDefault();
    action();
  }, { signal });
  const key = (name, does) => h("span", h("kbd", name), ` ${does}`);
  return h(
    "div.shortcuts.note",
    choice(box, "Shortcuts:"),
    key("1–9", "label"),
    key("/", "find"),
    key("Enter", "agree or save"),
    key("S", "skip"),
    key("U", "undo"),
  );
}
