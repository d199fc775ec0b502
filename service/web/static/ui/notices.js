// Errors, warnings and empty places.
import { h } from "./dom.js";
import { percent } from "./format.js";
import { inPlainWords } from "./wording.js";

/** A mistake that the page finds itself, already in plain words. */
export class Mistake extends Error {}

/** `tone` is good, unsure, bad or plain. */
export const notice = (tone, ...content) => h(`div.notice.${tone}`, h("div", content));

function explained(problem) {
  const plain = inPlainWords(problem);
  return [
    h("p", plain),
    plain !== problem.detail && h("details", h("summary", "Technical details"), problem.detail),
  ];
}

/** `error` was thrown, or is the `error` of a job or a prediction. */
export function errorNotice(error) {
  const known = error instanceof Mistake || typeof error.code === "string";
  if (!known) console.error(error);
  const problem = {
    code: known ? error.code : "internal_error",
    detail: error.detail ?? error.message,
  };
  const node = notice(
    "bad",
    error instanceof Mistake ? h("p", error.message) : explained(problem),
  );
  node.role = "alert";
  return node;
}

export const sending = (share) =>
  share < 1 ? `Sending the file… ${percent(share)}` : "Reading the file…";

export const warnings = (notices) => notices.map((each) => notice("unsure", explained(each)));

export const waiting = (text) => h("p.waiting", { role: "status" }, text);

export const empty = (title, text, ...actions) =>
  h("div.card.empty", h("h2", title), h("p", text), h("div.actions", actions));
