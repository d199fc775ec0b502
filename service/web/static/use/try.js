// Trying one text.
import { post } from "../api/http.js";
import { may } from "../api/session.js";
import { bars } from "../charts/bars.js";
import { latestAnswer } from "../ui/actions.js";
import { announce, h } from "../ui/dom.js";
import { field } from "../ui/fields.js";
import { chance, fieldsOf, percent, rowText, tags } from "../ui/format.js";
import { errorNotice, Mistake, notice } from "../ui/notices.js";
import { card, folded } from "../ui/parts.js";

const LABELS_SHOWN = 5, NEIGHBOURS = 3, MOST_CHARACTERS = 240;

/** A tone, a title and the reason. */
function verdictOn({ accepted, reason }, guarantee, precision) {
  if (accepted) return ["good", "Accepted", guarantee.statement];
  if (reason === "unfamiliar_text") {
    return [
      "bad",
      "Unfamiliar: do not trust a label",
      "This text is unlike the examples. It may be about something else altogether.",
    ];
  }
  const why = {
    no_guarantee: guarantee.statement,
    unreliable_label: `This label is right less than ${percent(precision)} of the time.`,
  }[reason] ?? `It is not sure enough to promise ${percent(precision)}.`;
  return ["unsure", "Not accepted: have a person check it", why];
}

function answerOf({ predictions: [prediction], guarantee }, precision, fields) {
  if (prediction.error) {
    return errorNotice(prediction.error);
  }
  const [tone, title, why] = verdictOn(prediction, guarantee, precision);
  const label = prediction.labels ?? prediction.label;
  const isUnfamiliar = prediction.reason === "unfamiliar_text";
  announce(isUnfamiliar ? title : `${label}. ${title}.`);
  const chances = Object.entries(prediction.probabilities)
    .map(([label, share]) => ({ label, share, text: chance(share) }));
  const nearest = (prediction.neighbours ?? []).map((row) =>
    h("li.spread", h("div", rowText(fieldsOf(row, fields), MOST_CHARACTERS)), tags(row.label))
  );
  // Among labels that all miss, the likeliest can still get 100%. So that number is not shown.
  const answer = isUnfamiliar ? folded("Show its guess anyway", h("p", tags(label))) : h(
    "div.stack.tight",
    h("h3", "Answer ", tags(label)),
    bars("Confidence", chances, 1),
    prediction.labels &&
      h("p.note", `All of it together: ${chance(prediction.confidence)} sure.`),
  );
  return [
    notice(tone, h("p", h("strong", title)), h("p", why)),
    prediction.parent_accepted && !prediction.accepted &&
    notice("good", h("p", h("strong", "Accepted for its parent "), tags(prediction.parent))),
    prediction.truncated &&
    h("p.note", "The text is long, so only its beginning and end were read."),
    h(
      "div.columns",
      answer,
      nearest.length > 0 &&
        h("div.stack.tight", h("h3", "Nearest examples"), h("ul.list", nearest)),
    ),
    prediction.answered_by === "student" && h("p.note", "The student answered this."),
  ];
}

export function tryText({ task, active, access, signal }, precision) {
  const answer = latestAnswer(signal);
  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onsubmit(event);
  }
  const names = [...active.fields, ...active.feature_fields];
  const boxes = names.map((_, at) =>
    h("textarea", {
      rows: at < active.fields.length ? 2 : 1,
      dir: "auto",
      oninput: answer.clear,
      onkeydown,
    })
  );
  function onsubmit(event) {
    event.preventDefault();
    answer.show("Reading…", async (signal) => {
      if (!boxes.some((box) => box.value.trim())) {
        return errorNotice(new Mistake("Type a text first."));
      }
      const target = precision();
      const found = await post("predict", {
        task: task.task,
        inputs: [Object.fromEntries(names.map((name, at) => [name, boxes[at].value]))],
        target_precision: target,
        top_k: LABELS_SHOWN,
        neighbours: may(access, "manage") ? NEIGHBOURS : 0,
      }, { signal });
      const isOther = found.version !== active.version;
      return [
        isOther && notice("plain", `Version ${found.version} is in use now, and it answered.`),
        answerOf(found, target, active.fields),
      ];
    });
  }
  const fields = names.map((name, at) => field(name === "text" ? "Text" : name, boxes[at]));
  const form = h(
    "form.stack",
    { onsubmit },
    fields,
    h("div.actions", h("button.button", "Try it")),
  );
  return { node: card("Try a text", null, form, answer.node), clear: answer.clear };
}
