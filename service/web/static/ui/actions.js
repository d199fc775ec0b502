// Buttons and forms that show when they are busy, and why they failed.
import { mayPass } from "../api/http.js";
import { fill, h } from "./dom.js";
import { errorNotice, sending, waiting } from "./notices.js";

/** Runs `work`, unless `control` is at work already. A failure is shown in `errors`. */
export async function attempt(control, errors, work) {
  if (control.classList.contains("busy")) return;
  fill(errors);
  // Unlike `disabled`, this leaves the focus where it is.
  control.classList.add("busy");
  control.ariaDisabled = "true";
  try {
    await work();
  } catch (error) {
    if (error.name === "AbortError") return;
    fill(errors, errorNotice(error));
    errors.scrollIntoView({ block: "nearest" });
  } finally {
    control.classList.remove("busy");
    control.ariaDisabled = null;
  }
}

export const errorPlace = () => h("div.errors");

export function button(text, errors, work, { kind = "plain", label } = {}) {
  const onclick = () => attempt(node, errors, work);
  const node = h(`button.button.${kind}`, { type: "button", "aria-label": label, onclick }, text);
  return node;
}

export const linkButton = (text, href, kind = "plain") => h(`a.button.${kind}`, { href }, text);

/** `work` is given a function that shows how far an upload has come. */
export function form(content, submitText, work, kind = "primary") {
  const errors = errorPlace(), submit = h(`button.button.${kind}`, submitText);
  const status = h("span.note"), onProgress = (share) => fill(status, sending(share));
  function onsubmit(event) {
    event.preventDefault();
    attempt(submit, errors, () => work(onProgress).finally(() => fill(status)));
  }
  return h("form.stack", { onsubmit }, content, errors, h("div.actions", submit, status));
}

/**
 * A place for the answer to the latest question. Asking again removes the old answer at once and
 * drops any call in flight, so what is shown always belongs to what was asked.
 */
export function latestAnswer(lifetime) {
  const node = h("div.stack");
  let inFlight;
  function clear() {
    inFlight?.abort();
    fill(node);
  }
  async function show(busyText, work) {
    clear();
    inFlight = new AbortController();
    const signal = AbortSignal.any([lifetime, inFlight.signal]), status = waiting(busyText);
    fill(node, status);
    const content = await work(signal, status).catch((error) =>
      signal.aborted || [
        errorNotice(error),
        mayPass(error) &&
        h("div.actions", button("Try again", errorPlace(), () => show(busyText, work))),
      ]
    );
    if (!signal.aborted) fill(node, content);
  }
  return { node, show, clear };
}

/** A part of a screen that loads on its own. */
export function loadedLater(lifetime, busyText, work) {
  const place = latestAnswer(lifetime);
  place.show(busyText, work);
  return place.node;
}
