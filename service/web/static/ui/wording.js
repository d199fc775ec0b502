// The API words its errors and warnings for developers. These are for people with a spreadsheet.

const MODEL_DOWN = "The model is not answering. Try again in a moment.";
const MODEL_FAULTY = "The model's answers make no sense. Tell whoever runs this service.";
const BUSY = "The service is too busy. Try again in a moment.";

const INSTEAD = {
  unreachable: "The service cannot be reached. Check your connection, and try again.",
  backend_unavailable: MODEL_DOWN,
  backend_timeout: MODEL_DOWN,
  backend_bad_reply: MODEL_FAULTY,
  backend_rejected: "The model refused the request. Tell whoever runs this service.",
  backend_unsupported: "The model cannot do this. Tell whoever runs this service.",
  database_unavailable: "The service cannot reach its database. Try again in a moment.",
  overloaded: BUSY,
  queue_full: BUSY,
  internal_error: "Something went wrong in the service. Tell whoever runs it.",
  unauthorized: "Your key is not accepted any more. Reload the page to sign in again.",
  forbidden: "Your key does not allow this.",
  unknown_task: "There is no such task, or your key does not open it.",
  unknown_version: "This task has no such version.",
  unknown_job: "This work is no longer on record. Results are deleted after a while.",
  no_kept_file: "The file is no longer stored. Label it again to get a copy.",
  task_exists: "There is a task of that name already. Choose another.",
  no_active_version: "This task has no version in use yet.",
  model_changed: "The model has changed since this version was made. Make it again under Versions.",
  version_erased: "This version cannot be used, because an example in it was erased.",
  body_too_large: "This is more than the service takes at once. Split the file.",
  wrong_encoding: "The file's letters cannot be read. Choose how it was saved, under Encoding.",
  too_few_labels: "It takes at least two different labels. Label some rows with another one.",
  no_examples: "There are no labelled rows to learn from yet.",
  invalid_export: "This is not a whole file that was exported from a task.",
  language_read_poorly: "Much of the text is not in English, which this model reads best. " +
    "Whoever runs this service can switch to a model for many languages.",
  joined_labels: "Some labels look like several joined together. If a row can have several, " +
    "make the task again, and say so under the label column.",
  row_erased: "One of its rows was erased while it waited. Start it again.",
  drifted: "Fresh rows did worse than estimated, so the old figures no longer count. " +
    "Add newly labelled random rows.",
};

// An error can name thousands of rows.
const MOST_CHARACTERS = 600;
const FOR_DEVELOPERS = /`|(^|[ (])--[a-z]|\b(GET|POST|PUT|DELETE) \/|(^| )\/[a-z]|LINC_|\?\w+=/;

export function inPlainWords({ code, detail }) {
  if (Object.hasOwn(INSTEAD, code)) return INSTEAD[code];
  const kept = detail
    .replace(/\bupload\.\w+/, "The file")
    .replace(/\bexamples\[(\d+)\]/g, (_, index) => `example ${+index + 1}`)
    .split(/(?<=\.) (?=[A-Z`/])/)
    .filter((sentence, index) => index === 0 || !FOR_DEVELOPERS.test(sentence));
  const plain = kept.join(" ").replaceAll("`", "").replace(/\bmetrics\b/g, "figures");
  return plain.length > MOST_CHARACTERS ? `${plain.slice(0, MOST_CHARACTERS)}…` : plain;
}
