// Shows a job's progress until it ends. The job runs in the service, with or without this page.
import { get, mayPass, path, remove } from "../api/http.js";
import { button, errorPlace } from "../ui/actions.js";
import { fill, h } from "../ui/dom.js";
import { duration, number, percent } from "../ui/format.js";
import { notice } from "../ui/notices.js";
import { inPlainWords } from "../ui/wording.js";

const FIRST_PAUSE = 150, LONGEST_PAUSE = 1000;

/** Gives the seconds left, from the pace since the job last started, resumed or began a stage. */
function pace() {
  let first, last;
  return ({ status, done, total, paused_by: paused }) => {
    const now = { done, total, time: performance.now() };
    if (paused || status === "queued" || done < last?.done || total !== last?.total) first = null;
    // The time of a step is known only where its beginning was seen.
    if (!paused && status === "running" && (!done || done > last?.done)) first ??= now;
    if (done !== last?.done || total !== last.total) last = now;
    if (!first || last.done <= first.done) return null;
    const needed = (total - done) * (last.time - first.time) / (last.done - first.done);
    return (needed - (now.time - last.time)) / 1000;
  };
}

function progressText(job, seconds) {
  if (job.status === "queued") return "Waiting for its turn…";
  if (!job.done && job.kind !== "batch") return "Starting…";
  if (job.done >= job.total) return "Finishing…";
  const far = job.kind === "batch"
    ? `${number(job.done)} of ${number(job.total)} rows`
    : `${percent(job.done / job.total)} read`;
  if (job.paused_by) return `${far} · paused`;
  if (seconds === null) return `${far} · working out the time left`;
  return `${far} · about ${duration(seconds)} left`;
}

const pauseText = (cause) =>
  `Paused. ${inPlainWords(cause).detail} The work goes on by itself once that is mended.`;

/** Fills `place`, and resolves to the job as it ended. */
export async function follow(job, place, signal) {
  const bar = h("progress", { "aria-label": "Progress" }), text = h("p");
  const trouble = h("div", { role: "status" }), errors = errorPlace(), secondsLeft = pace();
  const route = path`jobs/${job.id}`;
  fill(
    place,
    bar,
    text,
    trouble,
    h("p.note", "You can reload or close this page. The work goes on, and is listed under Tasks."),
    errors,
    h("div.actions", button("Cancel", errors, () => remove(route))),
  );
  let lost = false;
  for (let pause = FIRST_PAUSE; !job.expires_at; pause = Math.min(1.3 * pause, LONGEST_PAUSE)) {
    if (job.done && job.done < job.total) bar.value = job.done / job.total;
    else bar.removeAttribute("value");
    text.textContent = progressText(job, secondsLeft(job));
    const cause = lost
      ? "The service cannot be reached. This page keeps trying."
      : job.paused_by && pauseText(job.paused_by);
    if (trouble.textContent !== (cause ?? "")) fill(trouble, cause && notice("unsure", cause));
    await new Promise((resolve) => setTimeout(resolve, pause));
    try {
      job = await get(route, { signal });
      lost = false;
    } catch (error) {
      lost = mayPass(error);
      if (!lost) throw error;
    }
  }
  return job;
}
