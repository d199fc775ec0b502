// Another kind of promise: to miss few rows of one label.
import { post } from "../api/http.js";
import { inWords } from "../report/promise.js";
import { latestAnswer } from "../ui/actions.js";
import { field, select } from "../ui/fields.js";
import { notice } from "../ui/notices.js";
import { folded } from "../ui/parts.js";

const RECALL = 0.9;

/** `targets` gives a batch's options, or null while no label is chosen. */
export function rareLabel({ task: { task }, signal }, labels) {
  const answer = latestAnswer(signal), label = select([["", "None"], ...labels], "", onchange);
  const targets = () => label.value ? { positive_label: label.value, target_recall: RECALL } : null;
  function onchange() {
    if (!label.value) return answer.clear();
    answer.show("Working it out…", async (signal) => {
      const body = { task, inputs: [], ...targets() };
      const { recall_guarantee: promise } = await post("predict", body, { signal });
      return notice(promise.status === "met" ? "good" : "unsure", inWords(promise));
    });
  }
  const hint =
    "Files and the pool then get the column flagged, for the rows to read, in place of accepted.";
  const node = folded(
    "Or find the rows of one label, and miss few",
    field("Label to find", label, hint),
  );
  return { node: [node, answer.node], targets };
}
