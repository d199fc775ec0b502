// The trade between precision and the share of rows that is accepted.
import { path, put } from "../api/http.js";
import { may } from "../api/session.js";
import { errorPlace } from "../ui/actions.js";
import { fill, h } from "../ui/dom.js";
import { field } from "../ui/fields.js";
import { percent } from "../ui/format.js";
import { errorNotice, warnings } from "../ui/notices.js";

export const WHY_NOT = {
  too_few_examples: "There are too few examples to show it.",
  unattainable: "The examples do not show that it is reached.",
  refuted: "Fresh rows have shown that it does not hold.",
  unlike_examples: "These rows are unlike the examples.",
};

export const isKept = (promise) => promise.status === "met" && promise.accepted_share > 0;

export const promiseAtTarget = (task, promises) =>
  promises.find((each) => each.target_precision === task.target_precision);

function terms(promise) {
  const target = percent(promise.target_precision);
  if (isKept(promise)) {
    return [
      "About ",
      h("strong.value", percent(promise.accepted_share)),
      ` of rows are accepted, and at least ${target} of those are right. Any others are for a person to check.`,
      promise.unreliable_labels.length > 0 &&
      ` These labels fall short, and are never accepted: ${promise.unreliable_labels.join(", ")}.`,
    ];
  }
  return [
    h("strong.value", "None"),
    ` of the rows are accepted at ${target}. ${WHY_NOT[promise.status]} ${promise.advice}`,
  ];
}

/** It starts at the task's target. Whoever manages the task changes that by moving it. */
export function promiseSlider({ task, access }, promises, onchange = () => {}) {
  const value = promises.indexOf(promiseAtTarget(task, promises)), errors = errorPlace();
  const slider = h("input", { type: "range", min: 0, max: promises.length - 1, value, oninput });
  const wanted = h("strong"), sentence = h("div.stack.tight", { role: "status" });
  const chosen = () => promises[slider.value];
  function show() {
    slider.ariaValueText = wanted.textContent = percent(chosen().target_precision);
    // A drift has its place at the top of the task.
    const doubts = chosen().warnings.filter(({ code }) => !["drifted", "refuted"].includes(code));
    fill(sentence, h("p", terms(chosen())), warnings(doubts));
  }
  function oninput() {
    show();
    onchange();
  }
  slider.onchange = () => {
    if (!may(access, "manage")) return;
    fill(errors);
    put(path`tasks/${task.task}/target`, { target_precision: chosen().target_precision })
      .catch((error) => fill(errors, errorNotice(error)));
  };
  show();
  const hint =
    "Precision is the share of accepted rows that are right. Ask for more, and fewer are accepted.";
  return {
    node: [
      h("div.columns.promise", field(["Precision wanted: ", wanted], slider, hint), sentence),
      errors,
    ],
    chosen,
  };
}
