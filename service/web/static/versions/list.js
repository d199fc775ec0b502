// A task's versions: using one, and deleting one.
import { refresh, taskAddress } from "../addresses.js";
import { path, put, remove } from "../api/http.js";
import { button, errorPlace } from "../ui/actions.js";
import { confirmed } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { number, percent, when } from "../ui/format.js";
import { badge, card, doubts } from "../ui/parts.js";
import { numeric, table } from "../ui/table.js";

/** Versions from an earlier release do not say. */
function whatChanged({ version, parent, changes }) {
  const from = parent && (parent !== version - 1 || !changes.length) && `From version ${parent}.`;
  return [from, ...changes].filter(Boolean).join(" ") || "–";
}

export function versionList({ task, versions, active_version: inUse }) {
  const errors = errorPlace();
  function actions({ version, erased }) {
    async function activate() {
      await put(path`tasks/${task}/active`, { version });
      refresh();
    }
    async function destroy() {
      const text = "The examples that only this version has go with it. This cannot be undone.";
      if (!await confirmed({ title: `Delete version ${version}?`, text, action: "Delete" })) return;
      await remove(path`tasks/${task}/versions/${version}`);
      refresh();
    }
    const use = version < inUse ? "Roll back to" : "Use";
    return h(
      "div.actions",
      !erased &&
        button(`${use} this`, errors, activate, { label: `${use} this, version ${version}` }),
      button("Delete", errors, destroy, { kind: "quiet", label: `Delete version ${version}` }),
    );
  }
  const rows = versions.toReversed().map((each) => [
    [
      h(
        "a",
        { href: taskAddress(task, "report", { version: each.version }) },
        `Version ${each.version}`,
      ),
      " ",
      h(
        "div.tags",
        doubts(each),
        each.student_share > 0 && badge("plain", `Student answers ${percent(each.student_share)}`),
      ),
    ],
    h("div.changes", whatChanged(each)),
    when(each.created_at),
    number(each.examples),
    each.few_examples ? "Too few to tell" : percent(each.accuracy),
    each.active ? badge("good", "In use") : actions(each),
  ]);
  const columns = [
    "Version",
    "What changed",
    "Made",
    numeric("Tested on"),
    numeric("Accuracy"),
    "Use",
  ];
  return card(
    "Versions",
    "Every change makes a new version, and the old ones stay. The one in use gives the answers.",
    table("Versions", columns, rows, { stacked: true }),
    errors,
  );
}
