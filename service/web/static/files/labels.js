// Where a file's labels come from: its own columns, or a list that the visitor types.
import { upload } from "../api/http.js";
import { latestAnswer } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { checkbox, choice, field, select, ticks } from "../ui/fields.js";
import { Mistake } from "../ui/notices.js";
import { namedColumns, seemDates } from "./columns.js";
import { foundLabels, MOST_LABELS } from "./found.js";

const NONE = "", ONE_EACH = "\n";
const LABEL_TITLE = /^(labels?|class|category|intent|topic|sentiment|tags?)$/i;
const ID_TITLE = /(^|[\s_-])(id|no|number|ref|key)$/i;
const SEPARATORS = [["", "No, one label a cell"], [",", "Yes, with commas"], [
  ";",
  "Yes, with semicolons",
], ["|", "Yes, with |"]];

/** Only by its title: a column of towns or dates also has few values, and is no label. */
function likeliestLabel(preview, text) {
  const columns = namedColumns(preview), usual = preview.label_column;
  if (usual && !text.used().includes(usual)) return usual;
  const others = columns.filter((column) => column.filled && !text.used().includes(column.name));
  const titled = others.find((column) => LABEL_TITLE.test(column.name.trim()));
  const cells = preview.first_rows.map((row) => row[preview.columns.indexOf(others[0])]);
  // The service counts different values only up to one more than a task's most labels.
  const isOnlyOther = columns.length === 2 && !seemDates(cells) &&
    !ID_TITLE.test(others[0]?.name.trim()) &&
    others[0]?.distinct <= Math.min(others[0]?.filled / 3, MOST_LABELS);
  return (titled ?? (isOnlyOther ? others[0] : null))?.name ?? NONE;
}

function typedLabels() {
  const box = h("textarea", { rows: 4, dir: "auto" }), several = checkbox();
  function settings() {
    const lines = box.value.trim().split(box.value.trim().includes("\n") ? "\n" : ",");
    const labels = [...new Set(lines.map((line) => line.trim()).filter(Boolean))];
    if (labels.length === 1) throw new Mistake("Name at least two labels, or none for now.");
    return { labels, multi_label: several.checked };
  }
  const hint = "One on each line. If you do not know them yet, leave this empty to find them.";
  const node = h(
    "div.stack",
    field("Labels to choose from", box, hint),
    choice(several, "A row may have several labels"),
  );
  return { node, settings };
}

/** `version` is the one in use: `{}` for a task that has none, and null for a new task. */
export function labelSource(source, text, version = null, onchange = () => {}) {
  const columns = namedColumns(source.preview), names = columns.map((column) => column.name);
  const options = [[NONE, "None: the rows have no labels yet"], ...names];
  if (names.length > 2) options.push([ONE_EACH, "A column for each label…"]);
  const likeliest = likeliestLabel(source.preview, text);
  const column = select(options, likeliest, () => (read(), onchange()));
  const separator = select(SEPARATORS, "", read), marked = ticks("Label columns", names, [], read);
  const separatorField = field("Several labels in a cell?", separator);
  const none = checkbox({ onchange: read });
  const noneChoice = choice(
    none,
    "An empty cell or list means that no label applies",
    "Otherwise the row counts as not labelled yet.",
  );
  const typed = typedLabels(), answer = latestAnswer(source.signal);
  const isLabelled = () => column.value !== NONE;
  let reading, hasGaps = false;

  async function examples(signal) {
    const chosen = column.value === ONE_EACH ? marked.chosen() : [column.value];
    if (column.value === ONE_EACH && chosen.length < 2) {
      throw new Mistake("Tick two or more columns. In each, 1, yes or x marks a row.");
    }
    if (chosen.some((name) => text.used().includes(name))) {
      throw new Mistake("One column cannot be the label, and be read as well.");
    }
    const meansNone = !noneChoice.hidden && none.checked;
    const labelQuery = {
      label_column: chosen,
      label_separator: separatorField.hidden ? null : separator.value,
    };
    const query = {
      ...source.query,
      ...text.query(),
      field: text.fields(),
      ...labelQuery,
      multi_label: meansNone || version?.multi_label,
      skip_unlabelled: !meansNone,
      skip_bad_rows: true,
      feature_fields: version?.feature_fields ?? text.features(),
    };
    const found = await upload("files/examples", source.file, { query, signal });
    if (!found.examples.length) throw new Mistake("That column is empty. Choose another, or None.");
    hasGaps = found.unlabelled > 0;
    showNoneChoice();
    onchange();
    return { ...foundLabels(found, !version), found, labelQuery };
  }

  /** A task with only a pool, or with one label a row, takes an empty cell for a gap. */
  function showNoneChoice() {
    const mayBeNone = !version || version.multi_label;
    noneChoice.hidden = !isLabelled() || !mayBeNone || !(hasGaps || none.checked);
  }

  function read() {
    typed.node.hidden = isLabelled() || Boolean(version);
    marked.node.hidden = column.value !== ONE_EACH;
    separatorField.hidden = !isLabelled() || !marked.node.hidden || version?.multi_label === false;
    showNoneChoice();
    if (!isLabelled()) return answer.clear();
    answer.show("Reading the labels…", async (signal) => (await (reading = examples(signal))).node);
  }

  /** The file's `examples` with `settings` for calibrating, and the `poolQuery` for a pool. */
  async function chosen() {
    if (!isLabelled()) {
      return { poolQuery: { ...(version ? {} : typed.settings()), read_labels: false } };
    }
    const { found, labelQuery, chosen } = await reading.catch(() => {
      throw new Mistake("The labels could not be read. See above.");
    });
    const { examples, renamings, multiLabel } = chosen();
    const settings = multiLabel ? { multi_label: true } : {};
    return {
      examples,
      settings,
      unlabelled: found.unlabelled,
      partlyLabelled: found.partly_labelled,
      poolQuery: { ...labelQuery, rename_label: renamings },
    };
  }

  read();
  const picks = h("div.columns", field("Label column", column), separatorField);
  const node = h("div.stack", picks, noneChoice, marked.node, typed.node, answer.node);
  return { node, read, chosen, isLabelled, hasGaps: () => hasGaps };
}
