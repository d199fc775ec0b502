// One row at a time.
import { attempt, errorPlace } from "../ui/actions.js";
import { fill, h } from "../ui/dom.js";
import { chance, rowText, tags } from "../ui/format.js";
import { notice, warnings } from "../ui/notices.js";
import { badge } from "../ui/parts.js";
import { DIGITS } from "./digits.js";
import { labelPicker } from "./picker.js";
import { shortcuts } from "./shortcuts.js";

const NONE_LEFT = "No row is waiting. Each one is answered, or held by someone who is labelling.";

/** `onChange` is called after each undo, and with the count of labelled rows after each answer. */
export function desk(queue, signal, onChange) {
  const node = h("section.card.desk", { "aria-label": "Row to label" }), errors = errorPlace();
  const text = h("div.row", {
    tabindex: 0,
    role: "group",
    "aria-label": "Text",
    "aria-live": "polite",
  });
  const hint = h("div.hint"), last = h("p.note", { role: "status" }), trouble = h("div.stack");
  const ticks = h("p.note", { role: "status" });
  const toRow = () => text.focus({ preventScroll: true });
  const picker = labelPicker(queue, pick, toRow);
  const control = (name, onclick, kind = "plain") =>
    h(`button.button.${kind}`, { type: "button", onclick }, name);
  const agreeButton = control("", agree, "primary"),
    skipButton = control("Skip", () => answer(null));
  const undoButton = control("Undo", undo),
    againButton = control("Look again", () => step(() => {}));
  const missed = h("div", { role: "status" });
  let ticked = new Set(), saving = null;
  const suggested = () => [queue.rows[0]?.suggestion?.label ?? []].flat();

  function drawTicks() {
    picker.show(ticked, suggested());
    // Among many labels, a ticked one may be out of sight.
    fill(ticks, ticked.size > 0 && ["Ticked: ", tags([...ticked])]);
    agreeButton.textContent = !queue.multiLabel
      ? "Agree"
      : ticked.size
      ? `Save ${ticked.size} ticked`
      : "Save with no label";
  }

  function draw(earlier) {
    const [row] = queue.rows;
    ticked = new Set(queue.multiLabel ? earlier ?? row?.earlier ?? suggested() : []);
    fill(text, row ? rowText(row.fields) : queue.isExhausted && h("p.note", NONE_LEFT));
    text.scrollTop = 0;
    fill(
      hint,
      row?.suggestion && ["Suggested: ", tags(suggested()), chance(row.suggestion.confidence)],
      row?.earlier && ["Your answer so far: ", tags(row.earlier)],
      row?.purpose === "measure" &&
        [badge("plain", "Random row"), "It measures accuracy, so nothing is suggested."],
    );
    picker.node.hidden = skipButton.hidden = !row;
    againButton.hidden = Boolean(row);
    agreeButton.hidden = !(row && (queue.multiLabel || row.suggestion));
    undoButton.disabled = !queue.canUndo;
    fill(trouble, warnings(queue.warnings));
    drawTicks();
  }

  /** `change` may give the labels to tick. If it fails, the row stays as it is. */
  function step(change) {
    if (saving) return tooSoon();
    fill(missed);
    saving = attempt(node, errors, async () => {
      const earlier = await change();
      // With many labels, each row is searched for.
      const isTyping = document.activeElement === picker.search &&
        queue.labels.length > DIGITS.length;
      await queue.ready().finally(() => draw(earlier));
      if (isTyping && queue.rows.length) return;
      toRow();
      if (text.getBoundingClientRect().top < 0) node.scrollIntoView();
    }).finally(() => saving = null);
  }

  /** Kept for later, the key would answer a row that nobody has read yet. */
  function tooSoon() {
    fill(
      missed,
      notice("unsure", "That came while the last row was being saved, and did not count."),
    );
  }

  function answer(label) {
    if (!queue.rows.length) return;
    step(async () => {
      const labelled = await queue.answer(label);
      fill(last, label === null ? "Skipped the last row." : ["Last row saved as ", tags(label)]);
      onChange(labelled);
    });
  }

  async function undo() {
    while (saving) await saving; // it is meant for the answer that is on its way
    if (!queue.canUndo) return;
    step(async () => {
      const { label } = await queue.undo();
      fill(last, "Undone. Label this row again.");
      onChange();
      return label;
    });
  }

  function pick(name) {
    if (saving) return tooSoon();
    if (!queue.multiLabel) return answer(name);
    if (!ticked.delete(name)) ticked.add(name);
    queue.addLabels([name]);
    drawTicks();
  }

  function agree() {
    if (!agreeButton.hidden) answer(queue.multiLabel ? [...ticked] : suggested()[0]);
  }

  const digits = DIGITS.map((
    key,
    at,
  ) => [key, () => queue.digits[at] && pick(queue.digits[at])]);
  const keys = {
    ...Object.fromEntries(digits),
    Enter: agree,
    s: () => answer(null),
    u: undo,
    "/": () => picker.search.focus(),
  };
  const controls = h("div.actions", agreeButton, skipButton, undoButton, againButton, last);
  fill(
    node,
    text,
    hint,
    picker.node,
    ticks,
    errors,
    controls,
    missed,
    trouble,
    shortcuts(keys, signal),
  );
  draw();
  return { node, takeUp: (row) => step(() => queue.takeUp(row)) };
}
