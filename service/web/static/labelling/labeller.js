// Who is labelling. The name is asked for once, and kept in this browser.
import { refresh } from "../addresses.js";
import { ROOT } from "../api/session.js";
import { form } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { field } from "../ui/fields.js";
import { word } from "../ui/format.js";
import { Mistake } from "../ui/notices.js";
import { card } from "../ui/parts.js";

const NAME = `linc labeller ${ROOT.pathname}`;

export const storedLabeller = () => localStorage.getItem(NAME);

export function askForName(access) {
  const input = h("input", {
    required: true,
    maxlength: 200,
    dir: "auto",
    autocomplete: "name",
    value: access.key?.name,
  });
  function save() {
    const name = input.value.replace(/[\s\p{Cc}]+/gu, " ").trim();
    if (!name) return Promise.reject(new Mistake("Give a name, or your initials."));
    localStorage.setItem(NAME, name);
    return Promise.resolve(refresh());
  }
  return card(
    "Who is labelling?",
    "Your name is stored with your answers, so that a second opinion goes to somebody else.",
    form(field("Your name", input), "Start labelling", save),
  );
}

export function labellingAs(name) {
  function onclick() {
    localStorage.removeItem(NAME);
    refresh();
  }
  return h(
    "div.spread",
    h("p.note", "Labelling as ", h("strong", word(name))),
    h("button.button.quiet", { type: "button", onclick }, "Not you?"),
  );
}
