// The frame around a task's screens: its name and its tabs.
import { refresh, taskAddress } from "../addresses.js";
import { get, path } from "../api/http.js";
import { may } from "../api/session.js";
import { linkButton, loadedLater } from "../ui/actions.js";
import { fill, h } from "../ui/dom.js";
import { empty } from "../ui/notices.js";
import { badge, doubts } from "../ui/parts.js";

// Each tab's name, and the role that it takes.
const TABS = {
  categories: ["Discover", "manage"],
  label: ["Label", "label"],
  count: ["Count", "manage"],
  report: ["Report", "manage"],
  use: ["Use", "predict"],
  watch: ["Watch", "manage"],
  add: ["Add rows", "manage"],
  versions: ["Versions", "manage"],
};

// These hold work in hand, and show nothing that depends on the version.
const NEVER_REDRAWN = ["categories", "label", "count", "add"];
const MILLISECONDS_BETWEEN_LOOKS = 30_000;

function inUse({ versions }) {
  const active = versions.find((version) => version.active);
  return active && [badge("plain", `Version ${active.version} in use`), doubts(active)];
}

/** Calls `then` with the task once another tab or person has put another version in use. */
function onOtherVersion(task, signal, then) {
  let known = task.active_version;
  async function look() {
    if (document.hidden) return;
    const now = await get(path`tasks/${task.task}`, { signal }).catch(() => null);
    if (!now || now.active_version === known) return;
    known = now.active_version;
    then(now);
  }
  const timer = setInterval(look, MILLISECONDS_BETWEEN_LOOKS);
  signal.addEventListener("abort", () => clearInterval(timer));
  addEventListener("focus", look, { signal });
  document.addEventListener("visibilitychange", look, { signal });
}

/** A task with no labels yet starts at finding them. */
async function firstTab(task, open, signal) {
  let usual = task.active_version ? "report" : "label";
  if (usual === "label" && task.pool_rows && !task.answered_at && open.includes("categories")) {
    const progress = await get(path`tasks/${task.task}/progress`, { signal });
    if (!Object.keys(progress.by_label).length) usual = "categories";
  }
  return open.includes(usual) ? usual : open[0];
}

/** Each of `screens` gets `task` and its `active` version besides the visit. */
export const inTask = (screens) => async (visit) => {
  const { parts: [name, asked], access, signal } = visit;
  const task = await get(path`tasks/${name}`, { signal });
  const active = task.versions.find((version) => version.active);
  const open = Object.keys(TABS).filter((tab) => may(access, TABS[tab][1]));
  const tab = asked ?? await firstTab(task, open, signal);
  if (!asked) history.replaceState(null, "", taskAddress(name, tab));
  const link = (each) =>
    h(
      "a",
      { href: taskAddress(name, each), "aria-current": each === tab && "page" },
      TABS[each][0],
    );
  const badges = h("div.tags", inUse(task));
  onOtherVersion(task, signal, (now) => {
    if (NEVER_REDRAWN.includes(tab)) fill(badges, inUse(now));
    else refresh();
  });
  return [
    h("div.title", h("h1", name), badges),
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
  const title = "No version in use yet";
  if (!may(access, "manage")) return empty(title, "Ask whoever manages this task to make one.");
  const [text, action, tab] = task.versions.length
    ? ["Choose which version to use.", "See the versions", "versions"]
    : ["Label some rows, and then make a version from them.", "Label rows", "label"];
  return empty(title, text, linkButton(action, taskAddress(task.task, tab), "primary"));
}
