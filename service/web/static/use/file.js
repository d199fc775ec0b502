// Labelling a file.
import { go, jobAddress } from "../addresses.js";
import { upload } from "../api/http.js";
import { fileChooser } from "../files/chooser.js";
import { textColumns } from "../files/columns.js";
import { EXAMPLE_TASKS, exampleButton } from "../files/examples.js";
import { rememberFile } from "../jobs/no-promise.js";
import { errorPlace, form } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { card } from "../ui/parts.js";

export function labelFile({ task, active, signal }, targets) {
  const chooser = fileChooser(signal, (source) => {
    const text = textColumns(source, active.fields);
    return form(text.node, `Label ${count(source.preview.rows, "row")}`, async (onProgress) => {
      const query = {
        ...source.query,
        ...text.query(),
        task: task.task,
        ...targets(),
        top_k: 1,
        keep_file: true,
      };
      const job = await upload("batches", source.file, {
        query,
        signal: source.signal,
        onProgress,
      });
      rememberFile(job, { file: source.file, query: { ...source.query, ...text.query() } });
      go(jobAddress(job));
    });
  });
  const errors = errorPlace();
  const example = exampleButton("Use the example file", "inbox.csv", chooser, errors, "quiet");
  return card(
    "Label a file",
    "You get it back with all its columns, and a label beside each row.",
    chooser.node,
    EXAMPLE_TASKS.includes(task.task) && h("div.until-chosen", example, errors),
  );
}
