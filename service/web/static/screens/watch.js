// The audit of live rows.
import { go, jobAddress, refresh, taskAddress } from "../addresses.js";
import { get, path, put, remove, startJob } from "../api/http.js";
import { auditStatus, precisionOverTime } from "../audit/status.js";
import { button, errorPlace, form, linkButton } from "../ui/actions.js";
import { confirmed } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { field } from "../ui/fields.js";
import { card } from "../ui/parts.js";
import { noVersionYet } from "./task.js";

const USUAL_SHARE = 0.05;
const ROWS_FOR_A_VERSION = 100;

const percentInput = (share, min, max) =>
  h("input", {
    type: "number",
    required: true,
    step: "any",
    min,
    max,
    value: Number((100 * share).toPrecision(10)),
  });

function settings(route, audit, task) {
  const share = percentInput(audit.share || USUAL_SHARE, 0, 100);
  const target = percentInput(audit.target_precision ?? task.target_precision, 1, 99.9);
  async function save() {
    await put(route, { share: share.value / 100, target_precision: target.value / 100 });
    refresh();
  }
  const errors = errorPlace();
  async function end() {
    const text = "The live rows that wait for a label are deleted. Those with one stay.";
    if (!await confirmed({ title: "Stop watching?", text, action: "Stop" })) return;
    await remove(route);
    refresh();
  }
  const canEnd = audit.share > 0 || audit.waiting > 0;
  return card(
    audit.share ? "What is kept" : "Watch the promise",
    "A random share of the rows that it labels is stored, with their text, for people to check. " +
      "If too many accepted rows are wrong, it stops accepting.",
    form(
      h(
        "div.columns.even",
        field("Rows to keep, in per cent", share),
        field("Promise to watch, in per cent", target, "The one that your programs ask for."),
      ),
      audit.share ? "Save" : "Start watching",
      save,
      audit.share ? "plain" : "primary",
    ),
    canEnd &&
      h("div.actions", button("Stop, and delete the waiting rows", errors, end, { kind: "quiet" })),
    errors,
  );
}

export async function watchScreen(visit) {
  const { task: { task }, active, signal } = visit;
  if (!active) return noVersionYet(visit);
  const route = path`tasks/${task}/audit`, audit = await get(route, { signal });
  if (audit.target_precision === null) return settings(route, audit, visit.task);
  const errors = errorPlace();
  const needsVersion = audit.status === "refuted" && audit.labelled >= ROWS_FOR_A_VERSION;
  const fit = async () => go(jobAddress(await startJob(path`tasks/${task}/fit`, {})));
  return [
    card(
      `Version ${audit.version} on live rows`,
      null,
      auditStatus(audit),
      h(
        "div.actions",
        audit.waiting > 0
          ? linkButton(
            "Label live rows",
            taskAddress(task, "label"),
            needsVersion ? "plain" : "primary",
          )
          : linkButton(
            "Label a file",
            taskAddress(task, "use"),
            needsVersion ? "plain" : "primary",
          ),
        audit.labelled > 0 &&
          button("Make a version from them", errors, fit, {
            kind: needsVersion ? "primary" : "plain",
          }),
      ),
      errors,
    ),
    card("Precision over time", "How many accepted rows were right.", precisionOverTime(audit)),
    settings(route, audit, visit.task),
  ];
}
