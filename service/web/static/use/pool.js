// Labelling the pool.
import { go, jobAddress, taskAddress } from "../addresses.js";
import { startJob } from "../api/http.js";
import { button, errorPlace, linkButton } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { card } from "../ui/parts.js";

export function usePool({ task: { task, pool_rows: rows } }, targets) {
  const errors = errorPlace();
  const start = async () =>
    go(jobAddress(await startJob("batches", { task, pool: true, ...targets(), top_k: 1 })));
  return card(
    `The pool: ${count(rows, "row")}`,
    "Get the rows that you uploaded with a label on each, or count how many have each label. " +
      "Your own answers are kept.",
    h(
      "div.actions",
      button("Label the pool", errors, start, { kind: "primary" }),
      linkButton("Count the shares", taskAddress(task, "count")),
    ),
    errors,
  );
}
