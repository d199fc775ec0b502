// Which label each number key gives. Fingers learn them, so this browser keeps them for each task.
import { ROOT } from "../api/session.js";

export const DIGITS = [..."1234567890"];

/** The label of each digit in turn, or null. A label keeps its digit for as long as it exists. */
export function labelsOfDigits(task, labels) {
  const name = `linc digits ${ROOT.pathname} ${task}`;
  const earlier = JSON.parse(localStorage.getItem(name)) ?? [];
  const waiting = labels.filter((label) => !earlier.includes(label));
  const chosen = DIGITS.map((_, at) =>
    labels.includes(earlier[at]) ? earlier[at] : waiting.shift() ?? null
  );
  localStorage.setItem(name, JSON.stringify(chosen));
  return chosen;
}
