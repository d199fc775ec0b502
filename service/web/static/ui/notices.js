// Errors, warnings and empty places.
import { h } from "./dom.js";
import { percent } from "./format.js";
import { inPlainWords } from "./wording.js";

/** A mistake that the page finds itself, already in plain words. */
export class Mistake extends Error {}

/** `tone` is good, unsure, bad or plain. */
export const notice = (tone, ...content) => h(`div.notice.${tone}`, h("div", content));

// An error can name thousands of rows.
const MOST_CHARACTERS = 600;

/** The service counts a request's examples from 0. */
function rowName(row) {
  const place = /^examples\[(\d+)\]$/.exec(row);
  return place ? `example ${Number(place[1]) + 1}` : row;
}

function explained(problem) {
  const { detail, remedy } = inPlainWords(problem);
  const short = detail.length > MOST_CHARACTERS ? `${detail.slice(0, MOST_CHARACTERS)}…` : detail;
  const more = (title, content) => h("details", h("summary", title), content);
  return [
    h("p", short, remedy && ` ${remedy}`),
    problem.rows && more("Which rows", problem.rows.map(rowName).join(", ")),
    short !== problem.detail && more("Details", problem.detail),
  ];
}

/** `error` was thrown, or is the `error` of a job or a prediction. */
export function errorNotice(error) {
  const known = error instanceof Mistake || typeof error.code === "string";
  if (!known) console.error(error);
  const problem = {
    code: known ? error.code : "internal_error",
    detail: error.detail ?? error.message,
    rows: error.rows,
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
