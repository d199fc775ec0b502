// Small pieces that many screens share.
import { button } from "./actions.js";
import { announce, h } from "./dom.js";
import { Mistake } from "./notices.js";

export const card = (title, lead, ...content) =>
  h("section.card", h("header", h("h2", title), lead && h("p.note", lead)), content);

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

/** A number, its name, and what that name means. */
export const figure = (value, name, meaning) =>
  h("div.figure", h("dt", name), h("dd.value", value), h("dd.note", meaning));

export const folded = (summary, ...content) =>
  h("details.folded", h("summary", summary), h("div.stack", content));

export function copyable(name, text, errors) {
  const block = h("pre", { dir: "ltr" }, text);
  async function copy() {
    getSelection().selectAllChildren(block);
    // Browsers keep the clipboard from pages that are not served over HTTPS or on loopback.
    if (!navigator.clipboard) throw new Mistake("It is selected. Press Ctrl+C or ⌘C to copy it.");
    await navigator.clipboard.writeText(text);
    control.textContent = "Copied";
    announce("Copied");
    setTimeout(() => control.textContent = "Copy", 2000);
  }
  const control = button("Copy", errors, copy, { kind: "quiet", label: `Copy ${name}` });
  return h("div.copyable", h("div.spread", h("strong", name), control), block);
}

/** Why a version's accuracy, as the task list gives it, is not to be taken at its word. */
export function doubts(version) {
  return [
    version.erased && badge("bad", "Unusable: an example was erased"),
    version.drifted && badge("bad", "Drifted: fresh rows did worse"),
    version.few_examples && badge("unsure", "Too few examples to judge"),
  ];
}
