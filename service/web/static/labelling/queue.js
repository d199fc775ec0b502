// The rows that this visitor holds, and the answers that can be undone.
import { path, post, remove } from "../api/http.js";

// Few, because the queue picks better rows after every few answers.
const ROWS_AT_ONCE = 5;

export class Queue {
  rows = [];
  labels = [];
  multiLabel = false;
  warnings = [];
  answered = [];
  #task;
  #options;
  #lifetime;
  #fetching = null;
  #sending = null;

  constructor(task, options, lifetime) {
    [this.#task, this.#options, this.#lifetime] = [task, options, lifetime];
    lifetime.addEventListener("abort", () => this.#giveBack());
  }

  /** Resolves once there is a row, or none is left. The next ones are fetched ahead. */
  async ready() {
    if (this.rows.length > 2) return;
    this.#fetching ??= this.#fetch().finally(() => this.#fetching = null);
    if (this.rows.length) this.#fetching.catch(() => {}); // it is tried again when it is needed
    else await this.#fetching;
  }

  /** `null` skips the row. It leaves the screen only once the answer is stored. */
  async answer(label) {
    const row = this.#sending = this.rows[0];
    const answer = label === null ? { id: row.id, skip: true } : { id: row.id, label };
    const stored = await post(path`tasks/${this.#task}/answers`, { answers: [answer] })
      .finally(() => this.#sending = null);
    this.answered.push({ row: this.rows.shift(), label });
    this.addLabels([label ?? []].flat());
    return stored;
  }

  async undo() {
    const last = this.answered.at(-1);
    await remove(this.#answerTo(last.row), { query: { hold: true } });
    this.rows.unshift(this.answered.pop().row);
    if (this.#lifetime.aborted) this.#giveBack();
    return last;
  }

  /** A label keeps its place, and so its key. */
  addLabels(names) {
    this.labels = [...new Set([...this.labels, ...names])];
  }

  async #fetch() {
    const body = { count: ROWS_AT_ONCE, wait: false, ...this.#options };
    const found = await post(path`tasks/${this.#task}/queue`, body);
    // A row whose hold has run out may come again.
    this.rows.push(...found.items.filter(({ id }) => !this.rows.some((row) => row.id === id)));
    this.addLabels(found.labels);
    [this.multiLabel, this.warnings] = [found.multi_label, found.warnings];
    if (this.#lifetime.aborted) this.#giveBack();
  }

  #answerTo(row) {
    return path`tasks/${this.#task}/answers/${row.id}`;
  }

  /** Or nobody would get these rows until their hold ran out. */
  #giveBack() {
    for (const row of this.rows.filter((each) => each !== this.#sending)) {
      remove(this.#answerTo(row), { keepalive: true }).catch(() => {});
    }
    this.rows = this.rows.filter((each) => each === this.#sending);
  }
}
