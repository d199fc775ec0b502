// Shows the screen that the address names.
import { currentAddress, refresh } from "./addresses.js";
import { get, mayPass } from "./api/http.js";
import { onSignOutElsewhere, signOut } from "./api/session.js";
import { showAccount } from "./screens/account.js";
import { addScreen } from "./screens/add.js";
import { categoriesScreen } from "./screens/categories.js";
import { countScreen } from "./screens/count.js";
import { homeScreen } from "./screens/home.js";
import { jobScreen } from "./screens/job.js";
import { keysScreen } from "./screens/keys.js";
import { labelScreen } from "./screens/label.js";
import { newScreen } from "./screens/new.js";
import { reportScreen } from "./screens/report.js";
import { signInScreen } from "./screens/sign-in.js";
import { inTask } from "./screens/task.js";
import { useScreen } from "./screens/use.js";
import { versionsScreen } from "./screens/versions.js";
import { watchScreen } from "./screens/watch.js";
import { button, errorPlace, linkButton } from "./ui/actions.js";
import { fill, h } from "./ui/dom.js";
import { errorNotice, waiting } from "./ui/notices.js";

const TABS = {
  categories: categoriesScreen,
  label: labelScreen,
  count: countScreen,
  report: reportScreen,
  use: useScreen,
  watch: watchScreen,
  add: addScreen,
  versions: versionsScreen,
};
// A screen takes `{ parts, query, access, signal }`, and gives its content. The signal is aborted
// when the visitor leaves.
const ROUTES = [
  [/^\/$/, homeScreen],
  [/^\/new$/, newScreen],
  [/^\/keys$/, keysScreen],
  [/^\/jobs\/([\w-]{1,64})$/, jobScreen],
  [new RegExp(`^/tasks/(\\w[\\w.-]{0,63})(?:/(${Object.keys(TABS).join("|")}))?$`), inTask(TABS)],
];

const main = document.getElementById("screen");
const home = () => linkButton("All tasks", "#/");
let visit;

async function content(signal) {
  const { route, query } = currentAddress();
  try {
    const access = await get("me", { signal });
    showAccount(access);
    const [pattern, screen] = ROUTES.find(([pattern]) => pattern.test(route)) ?? [];
    if (!screen) return [h("h1", "There is no such page"), h("div.actions", home())];
    return await screen({ parts: pattern.exec(route).slice(1), query, access, signal });
  } catch (error) {
    if (signal.aborted) return null;
    if (error.status !== 401) {
      const again = mayPass(error) && button("Try again", errorPlace(), refresh);
      return [h("h1", "This cannot be shown"), errorNotice(error), h("div.actions", again, home())];
    }
    signOut();
    showAccount(null);
    return signInScreen();
  }
}

async function show() {
  const isFirst = !visit;
  visit?.abort();
  const { signal } = visit = new AbortController();
  fill(main, waiting("Loading…"));
  const found = await content(signal);
  if (signal.aborted) return;
  fill(main, found);
  const heading = main.querySelector("h1"), tab = main.querySelector("[aria-current]");
  document.title = [tab?.textContent, heading.textContent, "linc"].filter(Boolean).join(" · ");
  heading.tabIndex = -1;
  scrollTo(0, 0);
  (main.querySelector("[data-first]") ?? (isFirst ? null : heading))?.focus({
    preventScroll: true,
  });
}

addEventListener("hashchange", show);
onSignOutElsewhere(show);
// What was held for a page is given back when it is hidden, so it starts afresh on its return.
addEventListener("pagehide", () => visit.abort());
addEventListener("pageshow", (event) => event.persisted && show());
// A file that misses its place would otherwise replace the page.
for (const kind of ["dragover", "drop"]) {
  addEventListener(kind, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
show();
