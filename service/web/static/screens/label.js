// Labelling the pool, and the audit's live rows.
import { go, jobAddress, taskAddress } from "../addresses.js";
import { download } from "../api/download.js";
import { path, startJob } from "../api/http.js";
import { may } from "../api/session.js";
import { auditPanel } from "../audit/status.js";
import { uploadNotices } from "../files/pool.js";
import { agreementPanel } from "../labelling/agreement.js";
import { desk } from "../labelling/desk.js";
import { askForName, labellingAs, storedLabeller } from "../labelling/labeller.js";
import { progressPanel } from "../labelling/progress.js";
import { Queue } from "../labelling/queue.js";
import { poolSearch } from "../labelling/search.js";
import { button, errorPlace, linkButton } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { field, select } from "../ui/fields.js";
import { empty } from "../ui/notices.js";
import { card } from "../ui/parts.js";

function whichRows(task, query, labels) {
  const options = [
    ["{}", "Those that teach the most"],
    ['{"rows":"measure"}', "Random rows, to measure"],
    ...labels.map((label) => [JSON.stringify({ find: label }), `Those likely to be: ${label}`]),
  ];
  const control = select(
    options,
    JSON.stringify(query),
    () => go(taskAddress(task, "label", JSON.parse(control.value))),
  );
  return field("Which rows to label", control);
}

export async function labelScreen({ task: summary, query, access, signal }) {
  const { task, pool_rows: poolRows } = summary, hasAudit = summary.audit_share !== null;
  const manages = may(access, "manage");
  if (!poolRows && !hasAudit) {
    if (!manages) return empty("Nothing to label", "Ask whoever manages this task to add rows.");
    const add = linkButton("Add rows", taskAddress(task, "add"), "primary");
    return empty("Nothing to label", "Add a file of unlabelled rows to this task's pool.", add);
  }
  const labeller = storedLabeller();
  if (!labeller) return askForName(access);
  const purpose = query.rows === "measure" ? "measure" : "auto";
  const queue = new Queue(task, { purpose, positive_label: query.find, labeller }, signal);
  await queue.ready();
  const errors = errorPlace();
  const fit = button(
    "Make a version",
    errors,
    async () => go(jobAddress(await startJob(path`tasks/${task}/fit`, {}))),
  );
  const save = () => download(path`tasks/${task}/pool/file`, { query: { format: "xlsx" } });
  const measure = linkButton(
    "Switch to random rows",
    taskAddress(task, "label", { rows: "measure" }),
  );
  const audit = hasAudit && auditPanel(task, signal);
  const progress = poolRows > 0 && progressPanel(task, labeller, signal, (advice) => {
    // The advice is about the pool. Live rows go on coming.
    fit.classList.toggle("primary", advice === "stop" && !hasAudit);
    return advice === "measure_more" && purpose !== "measure" && measure;
  });
  const finish = (progress || manages) && card(
    progress && hasAudit ? "Progress in the pool" : "Progress",
    "Your answers are saved as you go. A version learns from them, and can label the rest.",
    progress && progress.advice,
    manages && h(
      "div.actions",
      fit,
      progress && linkButton("Count the shares", taskAddress(task, "count")),
      progress && button("Download my answers", errors, save, { kind: "quiet" }),
    ),
    errors,
  );
  const rowDesk = desk(queue, signal, (labelled) => {
    if (progress) progress.refresh(labelled);
    if (audit) audit.refresh();
  });
  const search = progress && poolSearch(task, signal, rowDesk.takeUp);
  return [
    uploadNotices(task),
    h(
      "div.labelling",
      h(
        "div.stack",
        rowDesk.node,
        audit && card("Live rows", "They come first in the queue.", audit.node),
        finish,
        search,
        manages && agreementPanel(summary, signal),
      ),
      h(
        "div.stack",
        labellingAs(labeller),
        progress &&
          card("What it has learned", null, progress.charts, whichRows(task, query, queue.labels)),
      ),
    ),
  ];
}
