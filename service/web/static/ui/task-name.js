// What a task may be called.
import { Mistake } from "./notices.js";

export const TASK_NAME_HINT = "Letters, digits and hyphens, with no space.";

export function checkTaskName(name) {
  if (/^[A-Za-z0-9][\w.-]{0,63}$/.test(name)) return;
  throw new Mistake(
    `“${name}” cannot be a task's name. Use up to 64 letters from A to Z, digits and hyphens, ` +
      "with no space.",
  );
}
