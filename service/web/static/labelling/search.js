// Finding a row of the pool, to label it or to change its answer.
import { get, path } from "../api/http.js";
import { latestAnswer } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { field, select } from "../ui/fields.js";
import { rowText, tags } from "../ui/format.js";
import { folded } from "../ui/parts.js";

const ROWS_SHOWN = 20, MOST_CHARACTERS = 200;
const STATUSES = [["", "All"], ["labelled", "Labelled"], ["skipped", "Skipped"], [
  "unlabelled",
  "Not labelled",
]];

export function poolSearch(task, lifetime, onChoose) {
  const words = h("input", { type: "search", dir: "auto", maxlength: 200 });
  const status = select(STATUSES), answer = latestAnswer(lifetime);
  function item(row) {
    function onclick() {
      answer.clear();
      onChoose(row);
    }
    return h(
      "li.spread",
      h("div", rowText(row.fields, MOST_CHARACTERS), row.label && tags(row.label)),
      h("button.button", { type: "button", onclick }, row.label ? "Change" : "Label"),
    );
  }
  function onsubmit(event) {
    event.preventDefault();
    answer.show("Searching…", async (signal) => {
      const query = { q: words.value, status: status.value, limit: ROWS_SHOWN };
      const { items, next } = await get(path`tasks/${task}/pool`, { query, signal });
      const note = next
        ? `The first ${ROWS_SHOWN} that match.`
        : items.length
        ? ""
        : "No row matches.";
      return [h("p.note", { role: "status" }, note), h("ul.list", items.map(item))];
    });
  }
  const fields = h("div.columns", field("Words", words), field("Rows", status));
  const form = h(
    "form.stack",
    { onsubmit },
    fields,
    h("div.actions", h("button.button", "Search")),
  );
  return h("div.card", folded("Find a row, or change an earlier answer", form, answer.node));
}
