// The sample files that come with the service.
import { send } from "../api/http.js";
import { button } from "../ui/actions.js";

/** The names that tasks get when they are made from these files, here or by `make run`. */
export const EXAMPLE_TASKS = ["tickets", "inbox", "example"];

export const exampleButton = (text, name, chooser, errors, kind = "plain") =>
  button(text, errors, async () => {
    const reply = await send("GET", `static/examples/${name}`);
    chooser.take(new File([await reply.blob()], name));
  }, { kind });
