// Small pieces that many screens share.
import { h } from "./dom.js";

export const card = (title, lead, ...content) =>
  h("section.card", h("header", h("h2", title), lead && h("p.note", lead)), content);

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

/** A number, its name, and what that name means. */
export const figure = (value, name, meaning) =>
  h("div.figure", h("dt", name), h("dd.value", value), h("dd.note", meaning));

export const folded = (summary, ...content) =>
  h("details.folded", h("summary", summary), h("div.stack", content));

/** Why a version's accuracy, as the task list gives it, is not to be taken at its word. */
export function doubts(version) {
  return [
    version.erased && badge("bad", "Unusable: an example was erased"),
    version.drifted && badge("bad", "Drifted: fresh rows did worse"),
    version.few_examples && badge("unsure", "Too few examples to judge"),
  ];
}
