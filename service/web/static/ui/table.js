// Tables that stay in sight on a phone.
import { fill, h } from "./dom.js";
import { number } from "./format.js";

const ROWS_AT_FIRST = 10;

/**
 * A column is a title, or `{ title, numeric }`. With `stacked`, each row becomes a card on a narrow
 * screen; the roles are spelled out because that layout would otherwise take them away.
 */
export function table(caption, columns, rows, { stacked = false, most = ROWS_AT_FIRST } = {}) {
  const heads = columns.map((column) => column.title ? column : { title: column });
  const kind = (index) => heads[index].numeric ? ".numeric" : "";
  const line = (cells) =>
    h(
      "tr",
      { role: "row" },
      cells.map((cell, index) =>
        h(`td${kind(index)}`, { role: "cell", "data-title": heads[index].title }, h("div", cell))
      ),
    );
  const head = heads.map(({ title }, index) =>
    h(`th${kind(index)}`, { scope: "col", role: "columnheader" }, h("bdi", title))
  );
  const body = h("tbody", { role: "rowgroup" }, rows.slice(0, most).map(line));
  const node = h(
    stacked ? "table.stacked" : "table",
    { role: "table", "aria-label": caption, tabindex: -1 },
    h("thead", { role: "rowgroup" }, h("tr", { role: "row" }, head)),
    body,
  );
  function showAll(event) {
    fill(body, rows.map(line));
    event.target.remove();
    node.focus({ preventScroll: true });
  }
  const all = `Show all ${number(rows.length)}`;
  return h(
    "div",
    node,
    rows.length > most && h("button.button.quiet", { type: "button", onclick: showAll }, all),
  );
}

export const numeric = (title) => ({ title, numeric: true });
