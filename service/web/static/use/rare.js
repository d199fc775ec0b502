// Another kind of promise: to miss few rows of one label.
import { post } from "../api/http.js";
import { WHY_NOT } from "../report/promise.js";
import { latestAnswer } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { field, select } from "../ui/fields.js";
import { percent, tags } from "../ui/format.js";
import { notice } from "../ui/notices.js";
import { folded } from "../ui/parts.js";

const RECALL = 0.9;

function terms(label, promise) {
  if (promise.status === "met") {
    const share = h("strong", `About ${percent(promise.flagged_share)} of rows are flagged.`);
    return notice(
      "good",
      share,
      ` They hold at least ${percent(RECALL)} of the rows of `,
      tags(label),
    );
  }
  const title = h("strong", "Every row is flagged, as this cannot be promised.");
  return notice("unsure", title, ` ${WHY_NOT[promise.status]} ${promise.advice}`);
}

/** `targets` gives a batch's options, or null while no label is chosen. */
export function rareLabel({ task: { task }, active, signal }, labels) {
  const answer = latestAnswer(signal), label = select([["", "None"], ...labels], "", onchange);
  const targets = () => label.value ? { positive_label: label.value, target_recall: RECALL } : null;
  function onchange() {
    if (!label.value) return answer.clear();
    answer.show("Working it out…", async (signal) => {
      const body = { task, version: active.version, inputs: [], ...targets() };
      return terms(label.value, (await post("predict", body, { signal })).recall_guarantee);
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
