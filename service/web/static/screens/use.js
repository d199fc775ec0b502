// Putting the version in use to work.
import { everyItem, get, path, post } from "../api/http.js";
import { may } from "../api/session.js";
import { jobList, jobsOf } from "../jobs/list.js";
import { promiseSlider } from "../report/promise.js";
import { card } from "../ui/parts.js";
import { codeSamples } from "../use/code.js";
import { labelFile } from "../use/file.js";
import { usePool } from "../use/pool.js";
import { rareLabel } from "../use/rare.js";
import { makeStudent } from "../use/student.js";
import { targetSaver } from "../use/target.js";
import { tryText } from "../use/try.js";
import { noVersionYet } from "./task.js";

const PRECISIONS = [0.8, 0.9, 0.95, 0.99];

/** A key that may not read the findings learns the promises from predictions of no rows. */
function promisesByAsking({ task, target_precision: target }, signal) {
  const precisions = [...new Set([...PRECISIONS, target])].toSorted((a, b) => a - b);
  return Promise.all(precisions.map(async (precision) => {
    const body = { task, inputs: [], target_precision: precision };
    const { guarantee, parent_guarantee, warnings } = await post("predict", body, { signal });
    return { ...guarantee, parent_guarantee, warnings, target_precision: precision };
  }));
}

export async function useScreen(visit) {
  const { task, active, access, signal } = visit;
  if (!active) return noVersionYet(visit);
  const manages = may(access, "manage"),
    route = path`tasks/${task.task}/versions/${active.version}`;
  const [promises, version, labels, earlier] = await Promise.all([
    manages
      ? get(`${route}/findings`, { signal }).then((found) => found.promises)
      : promisesByAsking(task, signal),
    manages && get(route, { signal }),
    everyItem(`${route}/labels`, { signal }),
    jobsOf(task.task, "batch", signal),
  ]);
  function onMove() {
    trial.clear();
    code.draw();
  }
  const onRest = targetSaver(visit);
  const slider = promiseSlider(task.target_precision, promises, { onMove, onRest });
  const precision = () => slider.chosen().target_precision;
  const trial = tryText(visit, precision), code = codeSamples(visit, precision);
  const rare = rareLabel(visit, labels);
  const targets = () => rare.targets() ?? { target_precision: precision() };
  return [
    card("The promise", null, slider.node, rare.node),
    manages && task.pool_rows > 0 && usePool(visit, targets),
    labelFile(visit, targets),
    earlier.length > 0 && card("Earlier results", null, jobList(earlier)),
    trial.node,
    manages && makeStudent(visit, version.student),
    code.node,
  ];
}
