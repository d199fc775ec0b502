// Making and revoking keys.
import { everyItem, path, post, remove } from "../api/http.js";
import { button, errorPlace, form, latestAnswer } from "../ui/actions.js";
import { confirmed } from "../ui/confirm.js";
import { fill, h } from "../ui/dom.js";
import { field, select, ticks } from "../ui/fields.js";
import { tags, when, word } from "../ui/format.js";
import { empty, Mistake, notice } from "../ui/notices.js";
import { copyable } from "../ui/copy.js";
import { card } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { checkTaskName } from "../ui/task-name.js";

const ROLES = [
  ["label", "label: read and label the pool"],
  ["predict", "predict: get answers, and see no example"],
  ["manage", "manage: everything in its tasks"],
];

function keyTable(keys, reload) {
  if (!keys.length) return h("p.note", "None has been made yet.");
  const errors = errorPlace();
  const revoke = (key) => async () => {
    const title = ["Revoke the key for ", word(key.name), "?"];
    if (!await confirmed({ title, text: "It stops working at once.", action: "Revoke" })) return;
    await remove(path`keys/${key.id}`);
    reload();
  };
  const rows = keys.map((key) => [
    word(key.name),
    key.role,
    tags(key.tasks),
    when(key.created_at),
    button("Revoke", errors, revoke(key), { label: `Revoke ${key.name}` }),
  ]);
  return [
    table("Keys", ["For", "Role", "Tasks", "Made", "Action"], rows, { stacked: true }),
    errors,
  ];
}

function keyForm(tasks, reload) {
  const name = h("input", { dir: "auto", required: true, maxlength: 200 }), role = select(ROLES);
  const opened = ticks("Tasks that it opens", tasks), made = h("div.stack", { role: "status" });
  const others = h("input", { autocapitalize: "off" });
  async function create() {
    fill(made);
    const typed = others.value.split(",").map((each) => each.trim()).filter(Boolean);
    typed.forEach(checkTaskName);
    const chosen = [...new Set([...opened.chosen(), ...typed])];
    if (!chosen.length) throw new Mistake("Choose at least one task.");
    const { key } = await post("keys", { name: name.value, role: role.value, tasks: chosen });
    const errors = errorPlace();
    fill(
      made,
      notice("good", "Copy the key now. It is not shown again."),
      copyable("The new key", key, errors),
      errors,
    );
    reload();
  }
  const fields = [
    h("div.columns", field("Who or what it is for", name), field("Role", role)),
    tasks.length > 0 && opened.node,
    field("Tasks not made yet", others, "Their names, with commas between them."),
  ];
  return [form(fields, "Make the key", create), made];
}

export async function keysScreen({ access, signal }) {
  if (!access.keys_required || access.key) {
    const why = access.key
      ? "Only the service's own keys can make and revoke others."
      : "This service asks for no key. Whoever runs it can change that.";
    return [h("h1", "Keys"), empty("Nothing to manage", why)];
  }
  const tasks = await everyItem("tasks", { signal }), list = latestAnswer(signal);
  const reload = () =>
    list.show("Loading…", async (signal) => keyTable(await everyItem("keys", { signal }), reload));
  reload();
  return [
    h("h1", "Keys"),
    card(
      "New key",
      "Give each person or program its own.",
      keyForm(tasks.map(({ task }) => task), reload),
    ),
    card("Keys in use", null, list.node),
  ];
}
