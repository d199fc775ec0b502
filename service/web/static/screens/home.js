// The list of tasks, or a welcome where there are none.
import { taskAddress } from "../addresses.js";
import { everyItem, get } from "../api/http.js";
import { may } from "../api/session.js";
import { jobList } from "../jobs/list.js";
import { linkButton } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { count, percent } from "../ui/format.js";
import { empty } from "../ui/notices.js";
import { card, doubts } from "../ui/parts.js";
import { newScreen } from "./new.js";

function taskCard({ task, versions, pool_rows: poolRows }) {
  const active = versions.find((version) => version.active);
  const facts = [
    active && `Version ${active.version}`,
    active && count(active.label_count, "label"),
    active?.student_share > 0 && `Student answers ${percent(active.student_share)}`,
    poolRows !== null && `${count(poolRows, "row")} in the pool`,
  ];
  const rows = active && count(active.examples, active.drifted ? "fresh row" : "example");
  const accuracy = active && active.accuracy !== null && !active.few_examples
    ? h("p", h("strong.value", percent(active.accuracy)), ` right, on ${rows}`)
    : h("p", active ? `Tested on ${rows}` : "No version in use yet");
  return h(
    "li.card.task",
    h("h2", h("a", { href: taskAddress(task) }, task)),
    accuracy,
    h("p.note", facts.filter(Boolean).join(" · ")),
    active && h("div.tags", doubts(active)),
  );
}

export async function homeScreen(visit) {
  const { access, signal } = visit;
  const [tasks, jobs] = await Promise.all([
    everyItem("tasks", { signal }),
    get("jobs", { signal }),
  ]);
  // A task that is still being made, or could not be, is in no other list.
  const isOrphan = (job) => job.status === "failed" && !tasks.some((t) => t.task === job.task);
  const open = jobs.items.filter((job) => !job.expires_at || isOrphan(job));
  const work = open.length > 0 && card("Unfinished work", null, jobList(open));
  if (!tasks.length && may(access, "manage")) return [newScreen(visit, true), work];
  return [
    h(
      "div.spread",
      h("h1", "Tasks"),
      may(access, "manage") && linkButton("New task", "#/new", "primary"),
    ),
    tasks.length
      ? h("ul.tasks", tasks.map(taskCard))
      : empty("No tasks yet", "The tasks that your key opens have not been made."),
    work,
  ];
}
