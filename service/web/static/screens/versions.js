// Keeping a task: its versions, its export, and deleting it.
import { go, refresh } from "../addresses.js";
import { download } from "../api/download.js";
import { path, remove } from "../api/http.js";
import { button, errorPlace } from "../ui/actions.js";
import { confirmed } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { card } from "../ui/parts.js";
import { comparison } from "../versions/compare.js";
import { versionList } from "../versions/list.js";
import { remake } from "../versions/remake.js";
import { noVersionYet } from "./task.js";

function exporting({ task }) {
  const errors = errorPlace();
  const save = () => download(path`tasks/${task}/export`, { name: `${task}.linc.jsonl` });
  return card(
    "Export",
    "One file with the task's rows, answers and versions. It can be imported under New task.",
    h("div.actions", button("Export the task", errors, save)),
    errors,
  );
}

function deleting({ task, versions, pool_rows: poolRows }) {
  const errors = errorPlace();
  const ask = (title, text) =>
    confirmed({ title, text: `${text} This cannot be undone.`, action: "Delete", typed: task });
  async function deleteTask() {
    if (
      !await ask(`Delete the task “${task}”?`, "Its versions, examples, pool and results all go.")
    ) return;
    await remove(path`tasks/${task}`);
    go("#/");
  }
  async function deletePool() {
    if (!await ask("Delete the pool?", "Its rows and your answers go. The versions stay.")) return;
    await remove(path`tasks/${task}/pool`);
    refresh();
  }
  return card(
    "Delete",
    "Programs that use the task will get no more answers once it is gone.",
    h(
      "div.actions",
      button("Delete the task", errors, deleteTask, { kind: "danger" }),
      poolRows !== null && versions.length > 0 &&
        button("Delete only the pool", errors, deletePool),
    ),
    errors,
  );
}

export function versionsScreen(visit) {
  const { task, active } = visit;
  return [
    task.versions.length ? versionList(task) : noVersionYet(visit),
    task.versions.length > 1 && comparison(visit),
    active && remake(visit),
    h("div.columns.even", exporting(task), deleting(task)),
  ];
}
