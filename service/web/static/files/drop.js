// A place to drop a file, or to choose one.
import { h } from "../ui/dom.js";

export function dropZone(title, hint, accept, onFile) {
  function onchange() {
    if (input.files.length) onFile(input.files[0]);
    input.value = ""; // so that the same file can be chosen again, once it has been mended
  }
  function ondrop(event) {
    zone.classList.remove("over");
    if (event.dataTransfer.files.length) onFile(event.dataTransfer.files[0]);
  }
  const input = h("input.unseen", { type: "file", accept, onchange });
  const zone = h(
    "label.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop,
    },
    input,
    h("strong", title),
    h("span.note", hint),
  );
  return zone;
}
