// What one version fixes and breaks, against another.
import { remember } from "../addresses.js";
import { get, path } from "../api/http.js";
import { latestAnswer } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { field, select } from "../ui/fields.js";
import { count, fieldsOf, number, rowText, tags } from "../ui/format.js";
import { notice } from "../ui/notices.js";
import { badge, card } from "../ui/parts.js";
import { table } from "../ui/table.js";

const MOST_CHARACTERS = 300;

function shown(found, { from, to }, fields) {
  if (!found.examples) return notice("plain", "These two were not tested on any of the same rows.");
  const [low, high] = found.interval;
  const [tone, verdict] = low > 0
    ? ["good", "better than"]
    : high < 0
    ? ["bad", "worse than"]
    : ["plain", "not clearly different from"];
  const rows = found.changes.map((row) => [
    rowText(fieldsOf(row, fields), MOST_CHARACTERS),
    tags(row.label),
    tags(row.before),
    tags(row.after),
    row.fixed ? badge("good", "Fixed") : badge("bad", "Broken"),
  ]);
  const columns = ["Text", "Your label", `Version ${from}`, `Version ${to}`, "Change"];
  return [
    notice(
      tone,
      h("strong", `Version ${to} is ${verdict} version ${from}.`),
      ` On the same ${count(found.examples, "row")}, `,
      `it fixes ${number(found.fixed)} and breaks ${number(found.broken)}.`,
    ),
    rows.length > 0 && table("Changes", columns, rows, { stacked: true, most: 5 }),
  ];
}

export function comparison({ task: { task, versions }, query, signal }) {
  const options = versions.map(({ version }) => [version, `Version ${version}`]);
  const chosen = (name, place) =>
    (versions.find(({ version }) => String(version) === query[name]) ?? versions.at(place)).version;
  const [from, to] = [chosen("from", -2), chosen("to", -1)].map((each) =>
    select(options, each, () => remember(compare()))
  );
  const answer = latestAnswer(signal);
  function compare() {
    const pair = { from: from.value, to: to.value }, { fields } = versions[to.selectedIndex];
    answer.show(
      "Comparing…",
      async (signal) =>
        shown(await get(path`tasks/${task}/compare`, { query: pair, signal }), pair, fields),
    );
    return pair;
  }
  compare();
  return card(
    "Compare",
    null,
    h("div.columns", field("Before", from), field("After", to)),
    answer.node,
  );
}
