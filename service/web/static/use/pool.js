// Labelling and counting the pool.
import { go, jobAddress } from "../addresses.js";
import { path, startJob } from "../api/http.js";
import { button, errorPlace } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { card } from "../ui/parts.js";

export function usePool({ task: { task, pool_rows: rows } }, targets) {
  const errors = errorPlace();
  const start = (route, body) => async () => go(jobAddress(await startJob(route, body())));
  const batch = () => ({
    task,
    pool: true,
    ...targets(),
    top_k: 1,
  });
  return card(
    `The pool: ${count(rows, "row")}`,
    "Get the rows that you uploaded with a label on each, or count how many have each label. " +
      "Your own answers are kept.",
    h(
      "div.actions",
      button("Label the pool", errors, start("batches", batch), { kind: "primary" }),
      button("Count the shares", errors, start(path`tasks/${task}/shares`, () => ({}))),
    ),
    errors,
  );
}
