// A card for each group. Naming one answers those of its typical rows that are ticked.
import { path, post, remove } from "../api/http.js";
import { storedLabeller } from "../labelling/labeller.js";
import { attempt, button, errorPlace } from "../ui/actions.js";
import { announce, fill, h, newId } from "../ui/dom.js";
import { checkbox, choice, field } from "../ui/fields.js";
import { count, rowText, tags, word } from "../ui/format.js";
import { Mistake } from "../ui/notices.js";

const MOST_CHARACTERS = 240;

const labelsIn = (group) => group.typical.flatMap((row) => row.label ?? []);

function nameForm(group, { listId, save, pass }) {
  const boxes = group.typical.map((row) => checkbox({ checked: row.label === null }));
  const line = (row, place) =>
    choice(boxes[place], rowText(row.fields, MOST_CHARACTERS), row.label && tags(row.label));
  const input = h("input", { list: listId, dir: "auto", maxlength: 200, autocomplete: "off" });
  const errors = errorPlace(), submit = h("button.button", "Name it");
  async function name() {
    const label = input.value.trim();
    const rows = group.typical.filter((_, place) => boxes[place].checked);
    if (!label) throw new Mistake("Type a label, or pass.");
    if (!rows.length) throw new Mistake("Tick the rows that have this label.");
    await save(rows, label);
  }
  function onsubmit(event) {
    event.preventDefault();
    attempt(submit, errors, name);
  }
  return h(
    "form.stack.tight",
    { onsubmit },
    group.typical.map(line),
    h(
      "div.actions.naming",
      field("Label", input),
      submit,
      button("Pass", errors, pass, { kind: "quiet" }),
    ),
    errors,
  );
}

function groupCard(task, group, { listId, onChange }) {
  const labeller = storedLabeller(), body = h("div");
  const title = group.phrases.length ? group.phrases.join(" · ") : "No phrase in common";
  const node = h(
    "section.card.group",
    h("header.spread", h("h3", word(title)), h("span.note", count(group.rows, "row"))),
    body,
  );
  function done() {
    const next = [...node.parentNode.querySelectorAll("input[list]")]
      .find((input) => node.compareDocumentPosition(input) === Node.DOCUMENT_POSITION_FOLLOWING);
    (next ?? node.querySelector("button")).focus();
  }
  async function save(rows, label) {
    const answers = rows.map(({ id }) => ({ id, label }));
    await post(path`tasks/${task}/answers`, { answers, labeller });
    const fresh = rows.filter((row) => row.label === null);
    for (const row of rows) row.label = label;
    announce(`Named ${label}.`);
    // A row that had an answer before keeps one, and can only be changed.
    if (fresh.length === rows.length) settle(tags(label), "Undo", () => undo(rows));
    else settle(tags(label), "Change", reopen);
    onChange();
    done();
  }
  async function undo(rows) {
    for (const row of rows) {
      await remove(path`tasks/${task}/answers/${row.id}`, { query: { labeller } });
      row.label = null;
    }
    onChange();
    reopen();
  }
  function settle(what, action, work) {
    const errors = errorPlace();
    fill(
      body,
      h("div.note", rowText(group.typical[0].fields, MOST_CHARACTERS)),
      h("div.spread", what, button(action, errors, work, { kind: "quiet" })),
      errors,
    );
  }
  function pass() {
    settle(h("p.note", "Passed"), "Undo", reopen);
    done();
  }
  const open = () => fill(body, nameForm(group, { listId, save, pass }));
  function reopen() {
    open();
    node.querySelector("input[list]").focus();
  }
  const answered = group.typical.filter((row) => row.label !== null);
  if (2 * answered.length <= group.typical.length) open();
  else settle(tags([...new Set(labelsIn(group))]), "Change", reopen);
  return node;
}

/** `onLabels` gets the task's labels, at first and after each change. */
export function groupCards(task, groups, known, onLabels) {
  const list = h("datalist", { id: newId() });
  const inGroups = new Set(groups.flatMap(labelsIn));
  const others = known.filter((label) => !inGroups.has(label));
  function onChange() {
    const labels = [...new Set([...others, ...groups.flatMap(labelsIn)])];
    fill(list, labels.map((value) => h("option", { value })));
    onLabels(labels);
  }
  onChange();
  const cards = groups.map((group) => groupCard(task, group, { listId: list.id, onChange }));
  return [h("div.groups", cards), list];
}
