// Says when a result is older than the task's answers or its version.
import { taskAddress } from "../addresses.js";
import { get, path } from "../api/http.js";
import { linkButton } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { notice } from "../ui/notices.js";

function whatChanged(job, task) {
  const isOfPool = job.pool || job.kind === "shares";
  return [
    isOfPool && Date.parse(task.answered_at) > Date.parse(job.created_at) &&
    "The pool's answers have changed since, and this does not have the changes.",
    job.version && job.version !== task.active_version &&
    `This is from version ${job.version}, and version ${task.active_version} is in use now.`,
  ].filter(Boolean);
}

export async function outdatedNotice(job, signal) {
  const changes = whatChanged(job, await get(path`tasks/${job.task}`, { signal }));
  return changes.length > 0 && notice(
    "unsure",
    h("p", h("strong", "This result is out of date. "), changes.join(" ")),
    linkButton("Make it again", taskAddress(job.task, job.kind === "shares" ? "count" : "use")),
  );
}
