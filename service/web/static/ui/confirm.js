// Asks before something is destroyed.
import { field } from "./fields.js";
import { h, newId } from "./dom.js";

/** With `typed`, the visitor must type that word. Resolves to whether they agreed. */
export function confirmed({ title, text, action, typed }) {
  const agree = h("button.button.danger", { disabled: Boolean(typed) }, action);
  const oninput = (event) => agree.disabled = event.target.value.trim() !== typed;
  const heading = h("h2", { id: newId() }, title);
  function onsubmit(event) {
    event.preventDefault();
    dialog.close("yes");
  }
  const dialog = h(
    "dialog",
    { "aria-labelledby": heading.id },
    h(
      "form.stack",
      { onsubmit },
      heading,
      h("p", text),
      typed &&
        field(
          `Type “${typed}” to confirm`,
          h("input", { autocomplete: "off", autocapitalize: "off", oninput }),
        ),
      h(
        "div.actions",
        h("button.button", { type: "button", onclick: () => dialog.close() }, "Keep it"),
        agree,
      ),
    ),
  );
  document.getElementById("screen").append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    })
  );
}
