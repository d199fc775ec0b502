// A labeller's latest answers, so that they can be undone after a reload. Signing out ends it.
import { SESSION_PREFIX } from "../api/session.js";

const ANSWERS_KEPT = 20;

export class History {
  #name;
  #answers;

  constructor(task, labeller) {
    this.#name = `${SESSION_PREFIX}answers ${task} ${labeller}`;
    this.#answers = JSON.parse(sessionStorage.getItem(this.#name)) ?? [];
  }

  get last() {
    return this.#answers.at(-1);
  }

  add(answer) {
    this.#answers.push(answer);
    this.#save();
  }

  dropLast() {
    this.#answers.pop();
    this.#save();
  }

  #save() {
    try {
      sessionStorage.setItem(this.#name, JSON.stringify(this.#answers.slice(-ANSWERS_KEPT)));
    } catch {
      // The rows are too long to keep. An older list would undo the wrong one.
      sessionStorage.removeItem(this.#name);
    }
  }
}
