// The trade between precision and the share of rows that is accepted.
import { fill, h } from "../ui/dom.js";
import { field } from "../ui/fields.js";
import { count, percent } from "../ui/format.js";
import { warnings } from "../ui/notices.js";

const USUAL_PRECISION = 0.95;

export const isKept = (promise) => promise.status === "met" && promise.accepted_share > 0;

export const usualPromise = (promises) =>
  promises.find((each) => each.target_precision === USUAL_PRECISION);

/** The usual precision where it can be promised, or else the best below it. */
export const bestPromise = (promises) =>
  promises.findLast((each) => each.target_precision <= USUAL_PRECISION && isKept(each)) ??
    usualPromise(promises);

function terms(promise) {
  const target = percent(promise.target_precision);
  if (isKept(promise)) {
    return [
      "About ",
      h("strong.value", percent(promise.accepted_share)),
      ` of rows are accepted, and at least ${target} of those are right. Any others are for a person to check.`,
    ];
  }
  const more = count(promise.more_examples, "more random example");
  return [
    h("strong.value", "None"),
    " of the rows are accepted. ",
    promise.status === "too_few_examples"
      ? `To promise ${target}, it takes about ${more}.`
      : promise.status === "refuted"
      ? `Fresh rows have shown that it no longer reaches ${target}.`
      : `The examples do not show that it reaches ${target}.`,
  ];
}

/** The choice is kept for the version, so that the report and its use agree. */
export function promiseSlider(task, version, promises, onchange = () => {}) {
  const name = `linc precision ${task} ${version}`;
  const stored = promises.find((each) =>
    String(each.target_precision) === sessionStorage.getItem(name)
  );
  const value = promises.indexOf(stored ?? bestPromise(promises));
  const slider = h("input", { type: "range", min: 0, max: promises.length - 1, value, oninput });
  const wanted = h("strong"), sentence = h("div.stack.tight", { role: "status" });
  const chosen = () => promises[slider.value];
  function show() {
    slider.ariaValueText = wanted.textContent = percent(chosen().target_precision);
    // A drift has its place at the top of the task.
    const doubts = chosen().warnings.filter(({ code }) => code !== "drifted");
    fill(sentence, h("p", terms(chosen())), warnings(doubts));
  }
  function oninput() {
    sessionStorage.setItem(name, chosen().target_precision);
    show();
    onchange();
  }
  show();
  const hint =
    "Precision is the share of accepted rows that are right. Ask for more, and fewer are accepted.";
  return {
    node: h("div.columns.promise", field(["Precision wanted: ", wanted], slider, hint), sentence),
    chosen,
  };
}
