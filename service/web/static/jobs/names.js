// What jobs and their states are called.
const KINDS = {
  calibrate: "Making a version",
  examples: "Making a version",
  fit: "Making a version",
  evaluate: "Testing on fresh rows",
  distill: "Making a student",
  batch: "Labelling rows",
  shares: "Counting the shares",
  discover: "Finding groups",
};
const RESULTS = {
  batch: "Labelled rows",
  shares: "Shares",
  discover: "Groups",
  evaluate: "Test on fresh rows",
};
const STATES = {
  queued: ["plain", "Waiting"],
  running: ["plain", "Running"],
  succeeded: ["good", "Done"],
  failed: ["bad", "Failed"],
  cancelled: ["unsure", "Cancelled"],
};

export const kindOf = (job) =>
  (job.status === "succeeded" && RESULTS[job.kind]) || (KINDS[job.kind] ?? "Working");

/** Whose rows a batch labels, where that is known. */
export const sourceOf = (job) => job.pool ? "The pool" : job.filename;

/** A tone and a word. */
export const stateOf = (job) =>
  job.paused_by ? ["unsure", "Paused"] : STATES[job.status] ?? ["plain", job.status];
