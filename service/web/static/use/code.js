// Calls to copy into a terminal or a program.
import { ROOT } from "../api/session.js";
import { errorPlace } from "../ui/actions.js";
import { fill, h } from "../ui/dom.js";
import { copyable } from "../ui/copy.js";
import { card } from "../ui/parts.js";

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl(body, needsKey) {
  return [
    `curl ${shellQuoted(new URL("predict", ROOT).href)}`,
    needsKey && '-H "Authorization: Bearer $LINC_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${shellQuoted(JSON.stringify(body))}`,
  ].filter(Boolean).join(" \\\n  ");
}

function python({ task, inputs, target_precision: precision }) {
  const [url, name, rows] = [ROOT.href.slice(0, -1), task, inputs].map((x) => JSON.stringify(x));
  return `from linc import Client

with Client(${url}) as client:
    answer = client.predict(${name}, ${rows}, target_precision=${precision})
    print(answer.predictions[0].label, answer.predictions[0].accepted)`;
}

export function codeSamples({ task, active, access }, precision) {
  const place = h("div.stack"), errors = errorPlace();
  const input = active.fields.length === 1
    ? "Your text"
    : Object.fromEntries(active.fields.map((name) => [name, "Your text"]));
  function draw() {
    const body = { task: task.task, inputs: [input], target_precision: precision() };
    fill(
      place,
      copyable("curl", curl(body, access.keys_required), errors),
      copyable("Python", python(body), errors),
    );
  }
  draw();
  const lead = access.keys_required && "Both take the key from the variable LINC_API_KEY.";
  return { node: card("Call it from a program", lead, place, errors), draw };
}
