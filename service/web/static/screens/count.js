// Counting the pool's labels, as a whole or by a column.
import { go, jobAddress, taskAddress } from "../addresses.js";
import { get, path, startJob } from "../api/http.js";
import { seemDates } from "../files/columns.js";
import { jobList, jobsOf } from "../jobs/list.js";
import { form, linkButton } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { field, select } from "../ui/fields.js";
import { count } from "../ui/format.js";
import { empty } from "../ui/notices.js";
import { card } from "../ui/parts.js";

const ROWS_LOOKED_AT = 50;
const PERIODS = [["", "none: each value by itself"], "day", "week", "month", "quarter", "year"];

/** The columns besides the id and the text, each with whether it seems to hold dates. */
function columnsOf(rows) {
  const names = new Set(rows.flatMap((row) => Object.keys(row.columns)));
  const others = [...names].filter((name) =>
    name.toLowerCase() !== "id" &&
    !rows.every((row) => Object.values(row.fields).includes(String(row.columns[name]).trim()))
  );
  return new Map(others.map((name) => [name, seemDates(rows.map((row) => row.columns[name]))]));
}

function countForm(task, columns) {
  const names = [...columns.keys()];
  const by = select([["", "Nothing: the whole pool"], ...names], names.find((x) => columns.get(x)));
  const period = select(PERIODS), periodField = h("div", field("Period", period));
  function suggestPeriod() {
    period.value = columns.get(by.value) ? "month" : "";
    periodField.hidden = !by.value;
  }
  by.addEventListener("change", suggestPeriod);
  suggestPeriod();
  async function start() {
    const body = { by: by.value || null, period: period.value || null };
    go(jobAddress(await startJob(path`tasks/${task}/shares`, body)));
  }
  const fields = names.length > 0 && h("div.columns", field("Split by", by), periodField);
  return form(fields, "Count the shares", start);
}

export async function countScreen({ task: { task, pool_rows: poolRows }, signal }) {
  if (!poolRows) {
    const add = linkButton("Add rows", taskAddress(task, "add"), "primary");
    return empty("Nothing to count", "Add a file of rows to this task's pool.", add);
  }
  const [page, earlier] = await Promise.all([
    get(path`tasks/${task}/pool`, { query: { limit: ROWS_LOOKED_AT }, signal }),
    jobsOf(task, "shares", signal),
  ]);
  return [
    card(
      `How many of the ${count(poolRows, "row")} have each label?`,
      "The count rests on the rows that were labelled at random. About 100 make a good start.",
      countForm(task, columnsOf(page.items)),
    ),
    earlier.length > 0 && card("Earlier counts", null, jobList(earlier)),
  ];
}
