// From a file to a new task.
import { go, jobAddress, taskAddress } from "../addresses.js";
import { get, path, startJob, upload } from "../api/http.js";
import { fileChooser } from "../files/chooser.js";
import { textColumns } from "../files/columns.js";
import { dropZone } from "../files/drop.js";
import { exampleButton } from "../files/examples.js";
import { labelSource } from "../files/labels.js";
import { addToPool } from "../files/pool.js";
import { errorPlace, form } from "../ui/actions.js";
import { fill, h } from "../ui/dom.js";
import { field } from "../ui/fields.js";
import { Mistake } from "../ui/notices.js";
import { card, folded } from "../ui/parts.js";
import { checkTaskName, TASK_NAME_HINT } from "../ui/task-name.js";

function nameField(file, access) {
  const name = file.name.split(".")[0].normalize("NFKD").replace(/\p{M}/gu, "")
    .replace(/[^\w-]+/g, "-").replace(/^[_-]+|-+$/g, "").slice(0, 64);
  const input = h("input", {
    value: access.key?.tasks[0] ?? (name || "my-task"),
    required: true,
    maxlength: 64,
    autocapitalize: "off",
  });
  async function freeName() {
    const task = input.value.trim();
    checkTaskName(task);
    if (access.key && !access.key.tasks.includes(task)) {
      throw new Mistake(`Your key opens only these tasks: ${access.key.tasks.join(", ")}.`);
    }
    const found = await get(path`tasks/${task}`).catch((error) => {
      if (error.status !== 404) throw error;
    });
    if (found) throw new Mistake(`There is a task called ${task} already. Choose another name.`);
    return task;
  }
  return { node: field("Task name", input, TASK_NAME_HINT), freeName };
}

function taskForm(source, { access }) {
  const name = nameField(source.file, access);
  const text = textColumns(source, null, () => labels.read());
  const labels = labelSource(source, text);
  async function create(onProgress) {
    const task = await name.freeName();
    const reading = { template: text.template(), feature_fields: text.features() };
    const { examples, unlabelled, settings, poolQuery } = await labels.chosen();
    // Somebody chose which rows of a partly labelled file to label, so they are no random sample.
    if (!examples || unlabelled) {
      await addToPool(task, source, { ...text.query(), ...reading, ...poolQuery }, onProgress);
      source.signal.throwIfAborted();
      const hasLabels = examples?.length > 0 || poolQuery.labels.length > 0;
      return go(taskAddress(task, hasLabels ? "label" : "categories"));
    }
    source.signal.throwIfAborted();
    go(jobAddress(await startJob("calibrate", { task, examples, ...reading, ...settings })));
  }
  return form([h("div.columns", text.node, name.node), labels.node], "Create the task", create);
}

function importForm({ access, signal }) {
  const place = h("div");
  function ask(file) {
    const name = nameField(file, access);
    fill(
      place,
      form(name.node, "Import", async (onProgress) => {
        const task = await name.freeName();
        await upload(path`tasks/${task}/import`, file, { signal, onProgress });
        go(taskAddress(task));
      }),
    );
  }
  const zone = dropZone("Choose an exported task", "It ends in .linc.jsonl", ".jsonl,.ndjson", ask);
  return folded("Import a task from another installation", zone, place);
}

function examples(chooser) {
  const errors = errorPlace();
  const offer = (text, name) => exampleButton(text, name, chooser, errors);
  return card(
    "No file at hand?",
    "Try it on made-up support tickets.",
    h(
      "div.actions",
      offer("Example file with labels", "tickets.csv"),
      offer("Example file without labels", "inbox.csv"),
    ),
    errors,
  );
}

const STEPS = [
  ["Bring rows", "With labels, or label a few hundred here."],
  ["Read the report", "See how much can be automated, and how safely."],
  ["Label the rest", "Download your spreadsheet with a label on every row."],
];

export function newScreen(visit, isWelcome = false) {
  const chooser = fileChooser(visit.signal, (source) => taskForm(source, visit));
  const steps = STEPS.map(([title, text]) => h("li", h("strong", title), h("span.note", text)));
  return h(
    "div.stack.start",
    h("h1", isWelcome ? "From a spreadsheet to a labelled spreadsheet" : "New task"),
    isWelcome && h("ol.steps", steps),
    card("Your file", "One text a row. It may have a column of labels, or not.", chooser.node),
    h("div.stack.until-chosen", examples(chooser), importForm(visit)),
  );
}
