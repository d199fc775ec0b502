// Stands in for any screen until a key has been accepted. The address stays as it is.
import { refresh } from "../addresses.js";
import { get } from "../api/http.js";
import { cleanKey, couldBeKey, signIn } from "../api/session.js";
import { form } from "../ui/actions.js";
import { h } from "../ui/dom.js";
import { checkbox, choice, field } from "../ui/fields.js";
import { Mistake } from "../ui/notices.js";

export function signInScreen() {
  const input = h("input", {
    type: "password",
    autocomplete: "current-password",
    required: true,
    "data-first": true,
  });
  const lasting = checkbox();
  async function submit() {
    const key = cleanKey(input.value);
    if (!couldBeKey(key)) {
      throw new Mistake("That is not a key: it has a space or a special letter. Copy it again.");
    }
    await get("me", { key }).catch((error) => {
      throw error.status === 401 ? new Mistake("That key was not accepted.") : error;
    });
    signIn(key, lasting.checked);
    refresh();
  }
  const fields = [
    field("Key", input, "Whoever runs this service can give you one."),
    choice(lasting, "Stay signed in on this device"),
  ];
  return h("div.card.narrow", h("h1", "Sign in"), form(fields, "Sign in", submit));
}
