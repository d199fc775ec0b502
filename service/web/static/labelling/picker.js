// The labels to choose from, with a search that can also make a new one.
import { fill, h } from "../ui/dom.js";
import { word } from "../ui/format.js";
import { DIGITS } from "./digits.js";

const LONGEST_IN_A_GRID = 12;

const folded = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();

/** An exact match first, then those that begin so, then those that have all the words. */
function matching(labels, typed) {
  const wanted = folded(typed), words = wanted.split(" ");
  const rank = (name) => folded(name) === wanted ? 0 : folded(name).startsWith(wanted) ? 1 : 2;
  return labels.filter((name) => words.every((each) => folded(name).includes(each)))
    .sort((a, b) => rank(a) - rank(b));
}

export function labelPicker(queue, onPick, onLeave) {
  const list = h("div.labels", { role: "group", "aria-label": "Labels" });
  let state = {};
  function onkeydown(event) {
    if (event.isComposing) return;
    if (event.key === "Enter" && search.value.trim()) list.firstChild.click();
    else if (event.key === "ArrowDown") list.firstChild?.focus();
    else if (event.key === "Escape") (search.value = "", draw(), onLeave());
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
  const search = h("input", {
    type: "search",
    dir: "auto",
    maxlength: 200,
    autocomplete: "off",
    autocapitalize: "off",
    placeholder: "Find or add a label",
    "aria-label": "Find or add a label",
    "aria-keyshortcuts": "/",
    oninput: () => draw(),
    onkeydown,
  });

  function labelButton(name, key) {
    return h(
      state.suggested.includes(name) ? "button.pick.suggested" : "button.pick",
      {
        type: "button",
        value: name,
        "aria-pressed": queue.multiLabel && String(state.ticked.has(name)),
        "aria-keyshortcuts": key,
        onclick: (event) => {
          // After a pointer, Enter should save the row and not press this button again.
          if (event.detail) onLeave();
          onPick(name);
        },
      },
      key && h("kbd", { "aria-hidden": "true" }, key),
      word(name),
    );
  }

  function draw() {
    list.classList.toggle(
      "compact",
      queue.labels.length > DIGITS.length ||
        queue.labels.some((name) => name.length > LONGEST_IN_A_GRID),
    );
    const typed = search.value.trim(), focused = list.querySelector(":focus")?.value;
    if (!typed) {
      const others = queue.labels.filter((name) => !queue.digits.includes(name));
      fill(
        list,
        queue.digits.map((name, at) => name && labelButton(name, DIGITS[at])),
        others.map((name) => labelButton(name)),
      );
    } else {
      const found = matching(queue.labels, typed);
      const add = h(
        "button.pick.new",
        { type: "button", onclick: () => onPick(typed) },
        "Add the label ",
        word(typed),
      );
      const isKnown = found.some((name) => folded(name) === folded(typed));
      fill(list, found.map((name) => labelButton(name)), !isKnown && add);
    }
    if (!list.firstChild) fill(list, h("p.note", "There are no labels yet. Type one above."));
    [...list.children].find((each) => focused && each.value === focused)?.focus();
  }

  /** `ticked` is a set, and `suggested` a list. */
  function show(ticked, suggested) {
    state = { ticked, suggested };
    search.value = "";
    draw();
  }
  return { node: h("div.stack.tight", search, list), show, search };
}
