// A version's main figures, each with its meaning.
import { h } from "../ui/dom.js";
import { between, number, percent } from "../ui/format.js";
import { figure } from "../ui/parts.js";

export function figures(metrics, { multiLabel = false, student = null } = {}) {
  const { accuracy, accuracy_interval: interval } = metrics.calibrated;
  const right = multiLabel ? "Rows with all their labels right" : "Rows that it gets right";
  const isFresh = metrics.estimated_by === "held_out";
  return h(
    "dl.figures",
    figure(
      percent(accuracy),
      "Accuracy",
      `${right}. On rows like these, expect ${between(interval)}.`,
    ),
    figure(
      percent(metrics.majority_accuracy),
      "Guessing",
      "What always giving the commonest answer gets.",
    ),
    figure(
      number(metrics.examples),
      isFresh ? "Fresh rows" : "Examples tested",
      isFresh ? "It had seen none of them." : "Each was tested without its label being known.",
    ),
    multiLabel &&
      figure(
        percent(metrics.micro_f1),
        "Label by label",
        "Wrong and missed labels both lower it (micro-F1).",
      ),
    student &&
      figure(
        percent(student.share),
        "Student's share",
        "Rows that the fast student answers without the model.",
      ),
  );
}
