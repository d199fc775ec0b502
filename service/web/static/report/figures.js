// A version's main figures, each with its meaning.
import { h } from "../ui/dom.js";
import { between, count, number, percent, word } from "../ui/format.js";
import { figure } from "../ui/parts.js";

// Beyond this, one number would mislead: six right out of six is not 100%.
const WIDEST_INTERVAL = 0.25;
export const FEWEST_ROWS = 30;

export function figures(metrics, options = {}) {
  const { multiLabel = false, student = null, fresh = null, fields = [] } = options;
  const { accuracy, accuracy_interval: interval } = metrics.calibrated;
  const right = multiLabel ? "Rows with all their labels right" : "Rows that it gets right";
  const isFresh = metrics.estimated_by === "held_out";
  return h(
    "dl.figures",
    metrics.examples < FEWEST_ROWS
      ? figure("Not known", "Accuracy", `It takes ${FEWEST_ROWS} rows to say.`)
      : interval[1] - interval[0] > WIDEST_INTERVAL
      ? figure(between(interval), "Accuracy", `${right}. More examples would narrow it down.`)
      : figure(
        percent(accuracy),
        "Accuracy",
        `${right}. On rows like these, expect ${between(interval)}.`,
      ),
    fresh &&
      figure(percent(fresh.accuracy), "On fresh rows", `Of ${number(fresh.rows)} tested since.`),
    fields.map((each) =>
      figure(
        percent(each.accuracy),
        [word(each.field), " alone"],
        `What that column gets, on ${count(each.rows, "row")} where this version gets ` +
          `${percent(each.version_accuracy)}.`,
      )
    ),
    figure(
      percent(metrics.majority_accuracy),
      "Guessing",
      "What always giving the commonest answer gets.",
    ),
    figure(
      number(metrics.examples),
      isFresh ? "Fresh rows" : "Examples tested",
      isFresh ? "It had seen none of them." : "Random rows, each with its label hidden.",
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
        "Rows that the fast student answers without the model. The two together give the " +
          `model's own label ${percent(student.agreement)} of the time.`,
      ),
  );
}
