// The first rows of a spreadsheet.
import { h } from "../ui/dom.js";
import { table } from "../ui/table.js";

const MOST_CHARACTERS = 140;
// With more, the rows are cards on any screen.
const MOST_COLUMNS = 8;

function shown(cell) {
  const text = Array.isArray(cell) ? cell.join(", ") : String(cell ?? "");
  const short = text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text;
  return h(text.length > 30 ? "div.long" : "div", { dir: "auto" }, short);
}

export function rowsPreview(titles, rows) {
  // A table that does not start in a sheet's first column has empty ones before it.
  const kept = (cells) => cells.filter((_, at) => titles[at] || rows.some((row) => row[at]));
  const columns = kept(titles).map((title) => title || "(no title)");
  return h(
    columns.length > MOST_COLUMNS ? "div.sheet.wide" : "div.sheet",
    table("First rows", columns, rows.map((row) => kept(row).map(shown)), { stacked: true }),
  );
}
