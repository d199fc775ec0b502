// More rows for a task: for its pool, as examples, or as a test.
import { go, jobAddress, taskAddress } from "../addresses.js";
import { get, path, startJob } from "../api/http.js";
import { fileChooser } from "../files/chooser.js";
import { textColumns } from "../files/columns.js";
import { labelSource } from "../files/labels.js";
import { addToPool } from "../files/pool.js";
import { form } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { checkbox, choice, field, select } from "../ui/fields.js";
import { Mistake } from "../ui/notices.js";
import { card } from "../ui/parts.js";

const USES = [
  ["examples", "Learn from them: make a new version"],
  ["evaluate", "Test the version in use on them"],
];

function addForm(source, fields, { task: { task }, active, query }) {
  const random = checkbox({ checked: query.rows === "measure" }),
    use = select(USES, "examples", showChoices);
  const randomChoice = choice(
    random,
    "They were picked at random",
    "Only random rows count towards the figures and the promise.",
  );
  const ofLabelled = h("div.stack", field("What to do with the labelled rows", use), randomChoice);
  const text = textColumns(source, fields, () => labels.read());
  const labels = labelSource(source, text, active ?? {}, showChoices);
  function showChoices() {
    ofLabelled.hidden = !active || !labels.isLabelled();
    randomChoice.hidden = use.value !== "examples" || labels.hasGaps();
  }
  showChoices();
  async function add(onProgress) {
    const { examples, unlabelled, partlyLabelled, poolQuery } = await labels.chosen();
    const isTest = active && examples && use.value === "evaluate";
    if (isTest && partlyLabelled) {
      throw new Mistake(
        "A test needs a label on every row. The rows that somebody chose to label are no fair test.",
      );
    }
    const goesToPool = !active || !examples || (unlabelled && !isTest);
    if (goesToPool) await addToPool(task, source, { ...text.query(), ...poolQuery }, onProgress);
    source.signal.throwIfAborted();
    if (!active || !examples) return go(taskAddress(task, "label"));
    if (goesToPool) return go(jobAddress(await startJob(path`tasks/${task}/fit`, {})));
    const options = !isTest && { representative: random.checked };
    go(jobAddress(await startJob(path`tasks/${task}/${use.value}`, { examples, ...options })));
  }
  return form([text.node, labels.node, ofLabelled], "Add the rows", add);
}

export async function addScreen(visit) {
  const { task, signal } = visit;
  let fields = task.versions.at(-1)?.fields;
  if (!fields) {
    const page = await get(path`tasks/${task.task}/pool`, { query: { limit: 1 }, signal });
    fields = Object.keys(page.items[0]?.fields ?? { text: "" });
  }
  return card(
    "Add rows",
    "Labelled rows teach or test the task. Unlabelled rows go into its pool: the rows that wait " +
      "for a label, from you or from the service.",
    fileChooser(signal, (source) => addForm(source, visit.active?.fields ?? fields, visit)).node,
  );
}
