// Text with a button that copies it.
import { button } from "./actions.js";
import { announce, h } from "./dom.js";
import { Mistake } from "./notices.js";

export function copyable(name, text, errors) {
  const block = h("pre", { dir: "ltr" }, text);
  async function copy() {
    getSelection().selectAllChildren(block);
    // Browsers keep the clipboard from pages that are not served over HTTPS or on loopback.
    if (!navigator.clipboard) throw new Mistake("It is selected. Press Ctrl+C or ⌘C to copy it.");
    await navigator.clipboard.writeText(text);
    control.textContent = "Copied";
    announce("Copied");
    setTimeout(() => control.textContent = "Copy", 2000);
  }
  const control = button("Copy", errors, copy, { kind: "quiet", label: `Copy ${name}` });
  return h("div.copyable", h("div.spread", h("strong", name), control), block);
}
