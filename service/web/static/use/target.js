// The task's one target.
import { path, put } from "../api/http.js";
import { may } from "../api/session.js";
import { h } from "../ui/dom.js";
import { percent } from "../ui/format.js";
import { errorNotice } from "../ui/notices.js";

/** For a slider's `onRest`. Whoever manages the task changes its target for everybody. */
export function targetSaver({ task, access }) {
  if (!may(access, "manage")) return null;
  return (target) =>
    put(path`tasks/${task.task}/target`, { target_precision: target }).then(
      () => h("p.note", `${percent(target)} is now the task's target, for everybody.`),
      errorNotice,
    );
}
