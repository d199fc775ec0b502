// A version's report, with what can be done about it.
import { remember } from "../addresses.js";
import { download } from "../api/download.js";
import { get, path } from "../api/http.js";
import { corrections } from "../report/corrections.js";
import { nextStep } from "../report/next-step.js";
import { report } from "../report/page.js";
import { button, errorPlace } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { targetSaver } from "../use/target.js";
import { noVersionYet } from "./task.js";

function saving(version, route) {
  const errors = errorPlace(), name = `${version.task}-${version.version}-report.html`;
  const save = () => download(`${route}/report`, { name });
  return [
    h("div.actions", button("Download the report", errors, save)),
    h("p.note", "The downloaded report holds none of your rows' text."),
    errors,
  ];
}

export async function reportScreen(visit) {
  const { task, query, signal } = visit, target = task.target_precision;
  const asked = /^[1-9]\d{0,8}$/.test(query.version) ? query.version : task.active_version;
  if (!asked) return noVersionYet(visit);
  const route = path`tasks/${task.task}/versions/${asked}`;
  const [version, findings] = await Promise.all(
    [route, `${route}/findings`].map((each) => get(each, { signal })),
  );
  remember({ version: asked }); // so that a shared address goes on showing this version
  return [
    !version.active && h("p", h("strong", `This is version ${version.version}.`)),
    report({ version, findings, target }, {
      next: (promise) => nextStep(task, version, promise),
      onTarget: targetSaver(visit),
      corrections: version.active && corrections(version, findings.disputed),
      saving: saving(version, route),
    }),
  ];
}
