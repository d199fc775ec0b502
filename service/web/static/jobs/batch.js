// What a batch found, and its file.
import { refresh, taskAddress } from "../addresses.js";
import { download } from "../api/download.js";
import { firstLines, path, remove } from "../api/http.js";
import { may } from "../api/session.js";
import { bars } from "../charts/bars.js";
import { rowsPreview } from "../files/rows.js";
import { button, errorPlace, linkButton, loadedLater } from "../ui/actions.js";
import { confirmed } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { chance, count, number, when } from "../ui/format.js";
import { notice } from "../ui/notices.js";
import { card, figure } from "../ui/parts.js";
import { noPromise } from "./no-promise.js";

const ROWS_SHOWN = 5, ROWS_COUNTED = 20_000;
const OUTCOMES = [
  ["You labelled", "Your own answers are kept.", (row) => row.labelled_by === "person"],
  ["No label", "The error column says why.", (row) => row.error],
  ["Flagged", "They may have the label that you look for. Read these.", (row) => row.flagged],
  ["Not flagged", "Few of these have it.", (row) => row.flagged === false],
  ["Accepted", "The promise covers these.", (row) => row.accepted],
  ["Accepted by parent", "The parent is promised, not the label.", (row) => row.parent_accepted],
  ["Unfamiliar", "Unlike the examples. Read these.", (row) => row.reason === "unfamiliar_text"],
  ["Not accepted", "They have a label, but check it.", (row) => row.accepted === false],
  ["Labelled", "With no promise.", () => true],
];

function summary(job, rows) {
  const outcomes = Map.groupBy(rows, (row) => OUTCOMES.find(([, , fits]) => fits(row)));
  const labels = Map.groupBy(rows.flatMap((row) => row.labels ?? row.label ?? []), (name) => name);
  const tally = [...labels].map(([label, { length }]) => ({
    label,
    share: length / rows.length,
    text: number(length),
  }));
  const byStudent = rows.filter((row) => row.answered_by === "student").length;
  const promise = job.result?.guarantee ?? job.result?.recall_guarantee;
  return [
    promise?.status === "met" && promise.statement &&
    h("p", h("strong", "The promise: "), promise.statement),
    job.result?.parent_guarantee?.status === "met" && h("p", job.result.parent_guarantee.statement),
    rows.length < job.done && h("p.note", `In the first ${count(rows.length, "row")}:`),
    h(
      "dl.figures",
      OUTCOMES.filter((each) => outcomes.has(each))
        .map((each) => figure(number(outcomes.get(each).length), each[0], each[1])),
      byStudent > 0 && figure(number(byStudent), "By the student", "The model was not needed."),
    ),
    bars("Rows by label", tally),
  ];
}

function downloads(job, route, query) {
  const errors = errorPlace();
  const save = (format) => () => download(route, { query: { ...query, format } });
  async function deleteFile() {
    const text = "You will not be able to download it again. The counts stay.";
    if (!await confirmed({ title: "Delete the stored file?", text, action: "Delete" })) return;
    await remove(route);
    refresh();
  }
  return [
    h(
      "div.actions",
      button("Download for Excel", errors, save("xlsx"), { kind: "primary" }),
      button("Download CSV", errors, save("csv")),
      button("Download Parquet", errors, save("parquet")),
      !query.job && button("Delete the stored file", errors, deleteFile, { kind: "quiet" }),
    ),
    errors,
    h("p.note", `It can be downloaded until ${when(job.expires_at)}.`),
  ];
}

async function labelledFile(job, signal) {
  const [route, query] = job.result?.pool
    ? [path`tasks/${job.task}/pool/file`, { job: job.id }]
    : [path`jobs/${job.id}/file`, {}];
  try {
    const options = { query: { ...query, format: "ndjson" }, signal };
    const [titles, ...rows] = await firstLines(route, ROWS_SHOWN + 1, options);
    const confidence = titles.findLastIndex((title) => /(?<!parent_)confidence$/.test(title));
    const entropy = titles.findIndex((title, at) => at > confidence && title.endsWith("entropy"));
    const isChance = (at) => at >= confidence && titles[at].endsWith("confidence");
    const short = (cell, at) => isChance(at) && Number.isFinite(cell) ? chance(cell) : cell;
    // Most columns that the service adds are empty or false in most rows.
    const used = titles.map((_, at) =>
      rows.some((row) => row[at] || row[at] === 0) || /(accepted|flagged)$/.test(titles[at])
    );
    const kept = (cells) => cells.filter((_, at) => used[at] && at !== entropy);
    return [
      downloads(job, route, query),
      rowsPreview(kept(titles), rows.map((row) => kept(row.map(short)))),
    ];
  } catch (error) {
    if (error.code !== "no_kept_file") throw error;
    const errors = errorPlace(), name = `${job.task}-labels.csv`;
    const save = () =>
      download(path`jobs/${job.id}/results`, { query: { format: "csv", bom: true }, name });
    return [
      notice("plain", "The rows' own columns are not stored here, so only the labels can be had."),
      h("div.actions", button("Download the labels", errors, save)),
      errors,
    ];
  }
}

const watching = (job) =>
  card(
    "More rows to come?",
    "The promise is for rows like the examples. Check a few live rows to see that it still holds.",
    h("div.actions", linkButton("Watch the promise", taskAddress(job.task, "watch"))),
  );

export const batchResult = (job, lifetime, access) => [
  noPromise(job, may(access, "manage"), lifetime),
  card(
    job.status === "succeeded" ? "Your labelled file" : "Your file, as far as it was labelled",
    "All your columns, and then the label, its confidence and whether to trust it.",
    loadedLater(lifetime, "Loading…", (signal) => labelledFile(job, signal)),
  ),
  card(
    "What it found",
    null,
    loadedLater(
      lifetime,
      "Counting…",
      async (signal) =>
        summary(job, await firstLines(path`jobs/${job.id}/results`, ROWS_COUNTED, { signal })),
    ),
  ),
  may(access, "manage") && job.result?.guarantee?.status === "met" && watching(job),
];
