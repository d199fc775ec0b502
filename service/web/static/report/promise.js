// The trade between precision and the share of rows that is accepted. The service words a promise.
import { fill, h } from "../ui/dom.js";
import { field } from "../ui/fields.js";
import { percent } from "../ui/format.js";
import { warnings } from "../ui/notices.js";

export const isKept = (promise) => promise.status === "met" && promise.accepted_share > 0;

export const promiseAt = (target, promises) =>
  promises.find((each) => each.target_precision === target);

/** What is promised, or else why nothing is and how to get there. */
export const inWords = (promise) => [promise.statement, promise.advice].filter(Boolean).join(" ");

/** It starts at `target`. `onMove` is called as it moves, and `onRest` with where it is let go. */
export function promiseSlider(target, promises, { onMove, onRest }) {
  const value = promises.indexOf(promiseAt(target, promises));
  const slider = h("input", { type: "range", min: 0, max: promises.length - 1, value });
  const wanted = h("strong"), terms = h("div.stack.tight", { role: "status" });
  const saved = h("div.stack.tight", { role: "status" });
  const chosen = () => promises[slider.value];
  function show() {
    const promise = chosen();
    slider.ariaValueText = wanted.textContent = percent(promise.target_precision);
    // A drift has its place at the top of the task.
    const doubts = promise.warnings.filter(({ code }) => !["drifted", "refuted"].includes(code));
    fill(
      terms,
      h("p", h("strong.value", percent(promise.accepted_share)), " of rows accepted"),
      h("p", inWords(promise)),
      promise.parent_guarantee && h("p", inWords(promise.parent_guarantee)),
      warnings(doubts),
    );
  }
  slider.addEventListener("input", () => {
    fill(saved);
    show();
    onMove();
  });
  slider.addEventListener("change", async () => {
    const promise = chosen(), outcome = await onRest?.(promise.target_precision);
    if (promise === chosen()) fill(saved, outcome);
  });
  show();
  const hint = "Precision is the share of accepted rows that are right. Ask for more, and more " +
    "rows are left for a person to check.";
  const control = h("div.stack.tight", field(["Precision wanted: ", wanted], slider, hint), saved);
  return { node: h("div.columns.promise", control, terms), chosen };
}
