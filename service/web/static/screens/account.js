// The links at the top of every screen.
import { go } from "../addresses.js";
import { ROOT, signOutOfEveryTab } from "../api/session.js";
import { fill, h } from "../ui/dom.js";

export function showAccount(access) {
  function onclick() {
    signOutOfEveryTab();
    go("#/");
  }
  fill(
    document.getElementById("account"),
    access && h("a", { href: "#/" }, "Tasks"),
    access?.keys_required && !access.key && h("a", { href: "#/keys" }, "Keys"),
    h("a", { href: new URL("docs", ROOT) }, "API"),
    access?.key && h("bdi.note.holder", `${access.key.name} (${access.key.role})`),
    access?.keys_required && h("button", { onclick }, "Sign out"),
  );
}
