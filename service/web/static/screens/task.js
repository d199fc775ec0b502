// The frame around a task's screens: its name and its tabs.
import { taskAddress } from "../addresses.js";
import { get, path } from "../api/http.js";
import { may } from "../api/session.js";
import { linkButton, loadedLater } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { empty } from "../ui/notices.js";
import { badge, doubts } from "../ui/parts.js";

// Each tab's name, and the role that it takes.
const TABS = {
  label: ["Label", "label"],
  report: ["Report", "manage"],
  use: ["Use", "predict"],
  watch: ["Watch", "manage"],
  add: ["Add rows", "manage"],
  versions: ["Versions", "manage"],
};

/** Each of `screens` gets `task` and its `active` version besides the visit. */
export const inTask = (screens) => async (visit) => {
  const { parts: [name, asked], access, signal } = visit;
  const task = await get(path`tasks/${name}`, { signal });
  const active = task.versions.find((version) => version.active);
  const open = Object.keys(TABS).filter((tab) => may(access, TABS[tab][1]));
  const usual = active ? "report" : "label";
  const tab = asked ?? (open.includes(usual) ? usual : open[0]);
  if (!asked) history.replaceState(null, "", taskAddress(name, tab));
  const link = (each) =>
    h(
      "a",
      { href: taskAddress(name, each), "aria-current": each === tab && "page" },
      TABS[each][0],
    );
  return [
    h(
      "div.title",
      h("h1", name),
      active && [badge("plain", `Version ${active.version} in use`), doubts(active)],
    ),
    h("nav.tabs", { "aria-label": "Task" }, open.map(link)),
    open.includes(tab)
      ? loadedLater(
        signal,
        tab === "label"
          ? "Picking the rows to label. The first time, this takes a moment…"
          : "Loading…",
        async () => await screens[tab]({ ...visit, task, active }),
      )
      : empty("Not with this key", "Your key does not open this part of the task."),
  ];
};

export function noVersionYet({ task, access }) {
  const [text, action, tab] = task.versions.length
    ? ["Choose which version to use.", "See the versions", "versions"]
    : ["Label some rows, and then make a version from them.", "Label rows", "label"];
  const link = may(access, "manage") && linkButton(action, taskAddress(task.task, tab), "primary");
  return empty("No version in use yet", text, link);
}
