// Finding the pool's categories: groups of like rows, for a person to name.
import { refresh, remember, taskAddress } from "../addresses.js";
import { get, path, startJob } from "../api/http.js";
import { groupCards } from "../categories/groups.js";
import { uploadNotices } from "../files/pool.js";
import { follow } from "../jobs/follow.js";
import { jobsOf } from "../jobs/list.js";
import { askForName, storedLabeller } from "../labelling/labeller.js";
import { button, errorPlace, linkButton } from "../ui/actions.js";
import { fill, h } from "../ui/dom.js";
import { count, tags } from "../ui/format.js";
import { empty, errorNotice, notice, warnings } from "../ui/notices.js";
import { card } from "../ui/parts.js";

const discover = (task, among) => startJob(path`tasks/${task}/discover`, { among });

/** The job that the address names; or else the task's latest, or for a new task a new one. */
async function jobToShow({ task: { task }, active, query, signal }) {
  if (query.job) return get(path`jobs/${query.job}`, { signal });
  if (active) return null;
  const [latest] = await jobsOf(task, "discover", signal);
  if (latest && ["queued", "running", "succeeded"].includes(latest.status)) {
    return get(path`jobs/${latest.id}`, { signal });
  }
  return discover(task, "all");
}

function starters({ task: { task }, active }, kind) {
  const errors = errorPlace();
  const start = (among) => async () => {
    remember({ job: (await discover(task, among)).id });
    refresh();
  };
  return [
    h(
      "div.actions",
      active && button("Group the unsure rows", errors, start("unsure"), { kind }),
      button(active ? "Group all the rows" : "Group the rows again", errors, start("all")),
    ),
    errors,
  ];
}

async function naming(visit, found) {
  const { task: { task }, active, signal } = visit;
  if (!found.groups?.length) {
    return [notice("good", "There is no row to group."), starters(visit, "plain")];
  }
  const progress = await get(path`tasks/${task}/progress`, { signal });
  const soFar = h("div.stack.tight");
  const next = linkButton("Go on to label rows", taskAddress(task, "label"));
  function onChange(labels) {
    fill(soFar, labels.length > 0 && h("p", `${count(labels.length, "label")}: `, tags(labels)));
    next.classList.toggle("primary", labels.length > 1);
  }
  const of = found.among === "unsure" ? "unsure row" : "row";
  return [
    card(
      `${count(found.groups.length, "group")} in ${count(found.rows, of)}`,
      "Give each group a label, or pass. Use one label for several groups to merge them. Only " +
        "the ticked rows get the label.",
      warnings(found.warnings),
      soFar,
      h("div.actions", next),
    ),
    groupCards(task, found.groups, Object.keys(progress.by_label), onChange),
    card(
      "Enough names?",
      `The small groups can wait. ${
        active ? "A new label is learned by the next version." : "Random rows come next."
      }`,
      h("div.actions", linkButton("Label rows", taskAddress(task, "label"), "primary")),
      starters(visit, "plain"),
    ),
  ];
}

export async function categoriesScreen(visit) {
  const { task, access, signal } = visit;
  if (!task.pool_rows) {
    const add = linkButton("Add rows", taskAddress(task.task, "add"), "primary");
    return empty("Nothing to group", "Add a file of unlabelled rows to this task's pool.", add);
  }
  const job = await jobToShow(visit);
  if (!job) {
    return card(
      "Is a category missing?",
      "A new one would be among the rows that the version in use is unsure of.",
      starters(visit, "primary"),
    );
  }
  remember({ job: job.id });
  if (!storedLabeller()) return askForName(access);
  const progress = h("div.stack"), place = h("div.stack", card("Finding groups", null, progress));
  follow(job, progress, signal).then(async (ended) => {
    if (ended.status === "succeeded") return fill(place, await naming(visit, ended.result));
    const why = ended.error ? errorNotice(ended.error) : notice("unsure", "Cancelled.");
    fill(place, why, starters(visit, "plain"));
  }).catch((error) => signal.aborted || fill(place, errorNotice(error)));
  return [uploadNotices(task.task), place];
}
