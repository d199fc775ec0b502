// Takes a file, has the service read it, and shows what it found.
import { upload } from "../api/http.js";
import { latestAnswer } from "../ui/actions.js";
import { fill, h } from "../ui/dom.js";
import { field, select } from "../ui/fields.js";
import { count, word } from "../ui/format.js";
import { Mistake, notice, sending, warnings } from "../ui/notices.js";
import { dropZone } from "./drop.js";
import { rowsPreview } from "./rows.js";

const ENDINGS = ".csv,.tsv,.txt,.xlsx,.xlsm,.xlsb,.xls,.ods,.parquet,.json,.jsonl,.ndjson";
const FIRST_ROW = [["", "Choose…"], ["true", "The columns' titles"], ["false", "A row of data"]];
const ENCODINGS = [
  ["", "UTF-8"],
  ["cp1252", "Western European (Excel's plain CSV)"],
  ["utf-16", "Unicode text (UTF-16)"],
  ["cp1250", "Central European"],
  ["cp1251", "Cyrillic"],
  ["cp1253", "Greek"],
  ["cp1254", "Turkish"],
  ["cp1255", "Hebrew"],
  ["cp1256", "Arabic"],
  ["cp932", "Japanese"],
  ["gb18030", "Chinese, simplified"],
  ["cp950", "Chinese, traditional"],
  ["cp949", "Korean"],
];

/**
 * `next` takes `{ file, query, preview, signal }`, and gives what is shown below the preview.
 * The signal is aborted when the file is put aside.
 */
export function fileChooser(lifetime, next) {
  const node = h("div.stack"), answer = latestAnswer(lifetime);
  const zone = dropZone(
    "Drop a file here, or choose one",
    "Excel, CSV, Parquet or JSON",
    ENDINGS,
    take,
  );

  function reset() {
    answer.clear();
    fill(node, zone);
    zone.querySelector("input").focus();
  }

  function take(file) {
    const query = { filename: file.name }, size = h("span.note"), options = h("div.columns");
    function option(name, label, values) {
      if (options.querySelector(`[name=${name}]`)) return;
      const control = select(values, query[name], () => read({ [name]: control.value || null }));
      control.name = name;
      options.append(field(label, control));
    }
    const read = (changes) =>
      answer.show("Reading the file…", async (signal, status) => {
        Object.assign(query, changes);
        fill(size);
        if (!/\.\w{1,10}$/.test(file.name)) {
          throw new Mistake("The file's name must end in its kind, such as .csv or .xlsx.");
        }
        const onProgress = (share) => fill(status, sending(share));
        const preview = await upload("files/preview", file, { query, signal, onProgress })
          .catch((error) => {
            if (error.code === "wrong_encoding") option("encoding", "Encoding", ENCODINGS);
            if (error.code === "unclear_header") option("header", "The first row is", FIRST_ROW);
            throw error;
          });
        if (preview.sheet_is_a_guess) {
          option("sheet", "Sheet", [["", "Choose…"], ...preview.sheets]);
          return notice("plain", "Several sheets have rows. Choose the one to read.");
        }
        query.sheet = preview.sheet;
        if (preview.sheets.length > 1) option("sheet", "Sheet", preview.sheets);
        fill(size, count(preview.rows, "row"));
        const titles = preview.columns.map((column) => column.name);
        return [
          warnings(preview.warnings.map((detail) => ({ detail }))),
          rowsPreview(titles, preview.first_rows),
          next({ file, query, preview, signal }),
        ];
      });
    const title = h("p.file", { tabindex: -1 }, h("strong", word(file.name)), " ", size);
    const other = h("button.button.quiet", { type: "button", onclick: reset }, "Choose another");
    fill(node, h("div.spread", title, other), options, answer.node);
    title.focus({ preventScroll: true });
    read({});
  }

  fill(node, zone);
  return { node, take };
}
