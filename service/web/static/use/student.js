// Making a student.
import { go, jobAddress } from "../addresses.js";
import { download } from "../api/download.js";
import { path, startJob } from "../api/http.js";
import { fileChooser } from "../files/chooser.js";
import { textColumns } from "../files/columns.js";
import { addToPool } from "../files/pool.js";
import { button, errorPlace, form } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { checkbox, choice } from "../ui/fields.js";
import { percent } from "../ui/format.js";
import { notice } from "../ui/notices.js";
import { card, folded } from "../ui/parts.js";

function standing({ share, agreement }) {
  if (!share) {
    return notice("unsure", "The last student was of no help. More rows may change that.");
  }
  return notice(
    "good",
    h("strong", `This version's student answers ${percent(share)} of the rows.`),
    " The student and the model together give the model's own label ",
    `${percent(agreement)} of the time.`,
  );
}

function saving(task, { version }) {
  const errors = errorPlace(), name = `${task}-${version}.student`;
  const save = () => download(path`tasks/${task}/versions/${version}/student`, { name });
  return [
    h("p.note", "A Python program can use it with no service, under the same promises."),
    h("div.actions", button("Download the student", errors, save)),
    errors,
  ];
}

export function makeStudent({ task, active, signal }, student) {
  const ngramsOnly = checkbox();
  const speed = choice(ngramsOnly, "Read only the spelling", "It is faster, and less accurate.");
  async function distill() {
    const body = { ngrams_only: ngramsOnly.checked };
    go(jobAddress(await startJob(path`tasks/${task.task}/distill`, body)));
  }
  const fromFile = fileChooser(signal, (source) => {
    const text = textColumns(source, active.fields);
    return form([text.node, speed], "Make a student", async (onProgress) => {
      await addToPool(task.task, source, text.query(), onProgress);
      await distill();
    });
  });
  return card(
    "Make it faster",
    "A student is a small, fast classifier that learns this version's answers from unlabelled " +
      "rows. It answers those that it is sure of, and passes the rest to the model.",
    student && [standing(student), saving(task.task, active)],
    task.pool_rows > 0 ? form(speed, "Make a student", distill, "plain") : folded(
      "Make a student from a file",
      h("p.note", "A few thousand unlabelled rows are best. They become the task's pool."),
      fromFile.node,
    ),
  );
}
