// Numbers, times and users' words, as they are shown.
import { h } from "./dom.js";

/** Rounding never turns "nearly all" into 100%, nor "a few" into 0%. */
export function percent(share) {
  if (share === null || share === undefined) return "–";
  if (share > 0.99 && share < 1) return "99%";
  if (share > 0 && share < 0.005) return "<1%";
  return `${Math.round(100 * share)}%`;
}

/** No answer is certain, even where its probability rounds to 1. */
export const chance = (share) => share > 0.99 ? ">99%" : percent(share);
export const between = ([low, high]) => `${percent(low)} to ${percent(high)}`;
export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const when = (time) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  if (seconds < 55) return count(Math.max(5, 5 * Math.round(seconds / 5)), "second");
  if (seconds < 5400) return count(Math.round(seconds / 60), "minute");
  return count(Math.round(seconds / 3600), "hour");
}

/** A user's word among ours. It keeps its own direction, and does not disturb its neighbours. */
export const word = (text) => h("bdi", text);

/** A label, or a list of them. */
export function tags(label) {
  const names = [label].flat();
  return h(
    "span.tags",
    names.length ? names.map((name) => [h("bdi.tag", name), " "]) : h("span.note", "No label"),
  );
}

/** A row's text. Several fields are shown with their names. */
export function rowText(fields, most = Infinity) {
  const entries = Object.entries(fields);
  return entries.map(([name, text]) => [
    entries.length > 1 && h("bdi.field-name", name),
    h("div.row-text", { dir: "auto" }, text.length > most ? `${text.slice(0, most)}…` : text),
  ]);
}

/** The fields of a row that has them beside its other keys. */
export const fieldsOf = (row, names) =>
  Object.fromEntries(names.map((name) => [name, row[name] ?? ""]));
