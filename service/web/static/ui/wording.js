// The API words its errors and remedies for developers. These are for people with a spreadsheet.

const AGAIN = "Try again in a moment.", TELL = "Tell whoever runs this service.";
const MODEL_DOWN = ["The model is not answering.", AGAIN];
const BUSY = ["The service is too busy.", AGAIN];

// By an error's code: what is the matter, and what to do.
const ERRORS = {
  unreachable: ["The service cannot be reached.", "Check your connection, and try again."],
  backend_unavailable: MODEL_DOWN,
  backend_timeout: MODEL_DOWN,
  backend_bad_reply: ["The model's answers make no sense.", TELL],
  backend_rejected: ["The model refused the request.", TELL],
  backend_unsupported: ["The model cannot do this.", TELL],
  database_unavailable: ["The service cannot reach its database.", AGAIN],
  disk_full: ["The service's disk is full.", TELL],
  overloaded: BUSY,
  queue_full: BUSY,
  internal_error: ["Something went wrong in the service.", TELL],
  invalid_request: ["The service cannot take this as it is.", "The details say what to change."],
  unauthorized: ["Your key is not accepted any more.", "Reload the page to sign in again."],
  forbidden: ["Your key does not allow this."],
  unknown_task: ["There is no such task, or your key does not open it."],
  unknown_version: ["This task has no such version."],
  unknown_job: [
    "Your key does not open this result, or it has expired.",
    "Whoever sent you the address can download it for you.",
  ],
  no_kept_file: ["The file is no longer stored.", "Label it again to get a copy."],
  task_exists: ["There is a task of that name already.", "Choose another."],
  no_active_version: ["This task has no version in use yet."],
  model_changed: [
    "The model has changed since this version was made.",
    "Make it again under Versions.",
  ],
  version_erased: ["This version cannot be used, because an example in it was erased."],
  body_too_large: ["This is more than the service takes at once.", "Split the file."],
  wrong_encoding: [
    "The file's letters cannot be read.",
    "Choose how it was saved, under Encoding.",
  ],
  unclear_header: ["It is not clear whether the first row has titles.", "Say which, above."],
  too_few_labels: ["It takes at least two different labels.", "Label some rows with another one."],
  no_examples: ["There are no labelled rows to learn from yet."],
  invalid_export: ["This is not a whole file that was exported from a task."],
  row_erased: ["One of its rows was erased while it waited.", "Start it again."],
};

const FIND_A_LABEL = "Under Use, you can find the rows of one label and miss few.";

// By a warning's code, in place of a remedy that names the API's options. Null: the page has none.
const REMEDIES = {
  drifted: "Add newly labelled random rows.",
  held_back: "Check the rows that were added. Under Versions, you can use it all the same.",
  rare_label_missed: FIND_A_LABEL,
  precision_by_majority: FIND_A_LABEL,
  no_random_labels: "Label about 100 random rows.",
  nothing_to_watch: "Watch a lower promise, or label more rows and make a version.",
  language_read_poorly: "Whoever runs this service can switch to a model for many languages.",
  joined_labels: "If a row can have several, make the task again, and say so under Label column.",
  labels_not_read: "To take it as answers, add the file again, and choose it as the label column.",
  dropped_columns: "To have it read, make the task again, and tick it under Read more columns.",
  scored_on_dropped_label: "If that was another name for a label, merge the two under Versions.",
  student_dropped: "You can make a new one under Use.",
  student_cannot_help: "A few thousand unlabelled rows may change that.",
  similar_labels: null,
  truncated: null,
  low_label_mass: null,
  labels_outside_top_k: null,
  unused_feature_fields: null,
  unusable_probing_set: null,
};

/** The `detail` and `remedy` to show for an error or a warning. */
export function inPlainWords({ code, detail, remedy }) {
  if (Object.hasOwn(ERRORS, code)) return { detail: ERRORS[code][0], remedy: ERRORS[code][1] };
  // An earlier release stored its warnings with the remedy in the detail.
  return { detail, remedy: remedy && Object.hasOwn(REMEDIES, code) ? REMEDIES[code] : remedy };
}
