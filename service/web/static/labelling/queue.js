// The rows that this visitor holds, and the answers that can be undone.
import { path, post, remove } from "../api/http.js";
import { storedKey } from "../api/session.js";
import { labelsOfDigits } from "./digits.js";
import { History } from "./history.js";

// Few, because the queue picks better rows after every few answers.
const ROWS_AT_ONCE = 5;

export class Queue {
  rows = [];
  labels = [];
  digits = [];
  multiLabel = false;
  warnings = [];
  isExhausted = false;
  #task;
  #options;
  #history;
  #lifetime;
  #fetching = null;
  #key = storedKey(); // rows are given back after a sign-out too

  constructor(task, options, lifetime) {
    [this.#task, this.#options, this.#lifetime] = [task, options, lifetime];
    this.#history = new History(task, options.labeller);
    lifetime.addEventListener("abort", () => this.#giveBack());
  }

  get canUndo() {
    return Boolean(this.#history.last);
  }

  /** Resolves once there is a row, or none is left. The next ones are fetched ahead. */
  async ready() {
    if (this.rows.length > 2) return;
    this.#fetching ??= this.#fetch().finally(() => this.#fetching = null);
    if (this.rows.length) this.#fetching.catch(() => {}); // it is tried again when it is needed
    else await this.#fetching;
  }

  /** Puts a row of the pool first. It may have an answer already. */
  takeUp({ id, fields, label }) {
    const held = this.rows.find((row) => row.id === id) ?? { id, fields };
    this.rows = [{ ...held, earlier: label }, ...this.rows.filter((row) => row.id !== id)];
  }

  /** `null` skips the row, which stays until the answer is stored. Gives the count of labelled rows. */
  async answer(label) {
    const [row] = this.rows;
    // To skip a row that has a label is to leave it as it is.
    const { labelled } = await this.#store(row, label ?? row.earlier);
    this.rows = this.rows.filter((each) => each !== row);
    this.#history.add({ row, label });
    this.addLabels([label ?? []].flat());
    return labelled;
  }

  async undo() {
    const { last } = this.#history, { row } = last;
    const query = { hold: true, labeller: this.#options.labeller };
    try {
      if (row.earlier) await this.#store(row, row.earlier);
      else await remove(this.#answerTo(row), { query });
    } catch (error) {
      if (error.status === 404) this.#history.dropLast(); // the row has been erased
      throw error;
    }
    this.#history.dropLast();
    this.rows = [row, ...this.rows.filter(({ id }) => id !== row.id)];
    if (this.#lifetime.aborted) this.#giveBack();
    return last;
  }

  /** A label keeps its place. */
  addLabels(names) {
    this.labels = [...new Set([...this.labels, ...names])];
    this.digits = labelsOfDigits(this.#task, this.labels);
  }

  async #fetch() {
    const body = { count: ROWS_AT_ONCE, wait: false, ...this.#options };
    const found = await post(path`tasks/${this.#task}/queue`, body);
    // A row whose hold has run out may come again.
    this.rows.push(...found.items.filter(({ id }) => !this.rows.some((row) => row.id === id)));
    this.isExhausted = !found.items.length;
    this.addLabels(found.labels);
    [this.multiLabel, this.warnings] = [found.multi_label, found.warnings];
    if (this.#lifetime.aborted) this.#giveBack();
  }

  #answerTo(row) {
    return path`tasks/${this.#task}/answers/${row.id}`;
  }

  #store({ id }, label) {
    const answers = [label ? { id, label } : { id, skip: true }];
    return post(path`tasks/${this.#task}/answers`, { answers, labeller: this.#options.labeller });
  }

  /** Or nobody would get these rows until their hold ran out. */
  #giveBack() {
    for (const row of this.rows.splice(0)) {
      const query = { keep_answer: true, labeller: this.#options.labeller };
      const options = { query, key: this.#key, keepalive: true };
      remove(this.#answerTo(row), options).catch(
        () => {},
      );
    }
  }
}
