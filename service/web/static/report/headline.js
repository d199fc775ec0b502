// What can be automated, in a line.
import { h } from "../ui/dom.js";
import { inWords, isKept } from "./promise.js";

/** `next` has the `text` and the `links` of the step to take. A saved report has none. */
export function headline({ tone, text }, promise, next) {
  const title = isKept(promise)
    ? "It can label rows by itself"
    : "It cannot yet be trusted to label rows by itself";
  const isSound = isKept(promise) && !promise.warnings.length;
  return h(
    `section.headline.${tone === "good" && !isSound ? "unsure" : tone}`,
    h(
      "div.stack.tight",
      h("h2", title),
      h("p", next ? promise.statement : inWords(promise), " ", text),
      next && h("p", h("strong", next.text)),
    ),
    next && h("div.actions", next.links),
  );
}
