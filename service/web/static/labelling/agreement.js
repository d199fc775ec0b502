// How far the labellers agree, and how many rows get a second opinion.
import { get, path, post } from "../api/http.js";
import { attempt, button, errorPlace, latestAnswer } from "../ui/actions.js";
import { announce, h } from "../ui/dom.js";
import { field, select } from "../ui/fields.js";
import { between, count, number, percent, rowText, tags, word } from "../ui/format.js";
import { folded } from "../ui/parts.js";
import { numeric, table } from "../ui/table.js";

const SHARES = [0, 0.1, 0.2, 0.5, 1], MOST_CHARACTERS = 200;

const person = (name) => name ? word(name) : "No name";

function shown(found) {
  if (!found.rows) return h("p.note", "No row has two people's labels yet.");
  const labellers = Object.entries(found.by_labeller)
    .map(([name, own]) => [person(name), number(own.rows), percent(own.agreement)]);
  const disputes = found.disputes.map(({ fields, labels }) => [
    rowText(fields, MOST_CHARACTERS),
    Object.entries(labels).map(([name, label]) => h("div", person(name), ": ", tags(label))),
  ]);
  return [
    h(
      "p",
      "Two people agree ",
      h("strong.value", percent(found.agreement)),
      ` of the time, on ${count(found.rows, "row")}. Expect ${between(found.interval)}.`,
      found.alpha !== null &&
        ` Krippendorff's alpha is ${found.alpha.toFixed(2)}, where 0 is chance and 1 is perfect.`,
    ),
    table("Agreement by labeller", ["Labeller", numeric("Rows"), numeric("Agrees")], labellers),
    disputes.length > 0 && [
      h("p", `${count(disputes.length, "dispute")} in the queue for another person.`),
      table("Disputes", ["Text", "Labels"], disputes, { stacked: true }),
    ],
  ];
}

function shareControl(task, share) {
  const errors = errorPlace();
  const options = [...new Set([...SHARES, share])].toSorted()
    .map((each) => [each, each ? `${percent(each)} of the random rows` : "None"]);
  const control = select(options, share, () =>
    attempt(control, errors, async () => {
      await post(path`tasks/${task}/pool`, { second_opinions: Number(control.value) });
      announce("Saved");
    }));
  const hint = "These rows also go to a second person, who does not see the first label.";
  return [field("Second opinions", control, hint), errors];
}

/** It is folded, since whoever sees a dispute's labels can no longer judge that row blind. */
export function agreementPanel({ task, second_opinions: share }, signal) {
  const answer = latestAnswer(signal);
  const load = () =>
    answer.show(
      "Loading…",
      async (signal) => shown(await get(path`tasks/${task}/agreement`, { signal })),
    );
  const panel = folded(
    "Do the labellers agree?",
    share !== null && shareControl(task, share),
    answer.node,
    h("div.actions", button("Count again", errorPlace(), load, { kind: "quiet" })),
  );
  panel.addEventListener("toggle", () => panel.open && load());
  return h("div.card", panel);
}
