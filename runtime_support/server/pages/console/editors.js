// A form for a value of any type. It edits an argument, and takes an answer or a result.
//
// An editor has a `view`, and `read(reading, path)`, which gives the JSON form. Paths are
// spelled as the server spells them, so that its objection can be put beside its field.

import { button, element, fill, withAttributes } from "../elements.js";
import { capital, titled } from "./parts.js";
import { Type } from "./schemas.js";
import { SPELLINGS } from "./spellings.js";

let made = 0;

// One pass over a form: which field is at each path, and whether any is at fault.
export class Reading {
  fields = new Map();
  pending = []; // files, which fill in their part of the value as they are read

  // If not, the first field at fault gets the focus.
  async isSound() {
    await Promise.all(this.pending);
    this.firstAtFault?.control.focus();
    return !this.firstAtFault;
  }

  object(field, words) {
    field.say(words);
    this.firstAtFault ??= field;
  }

  // Whether the server's refusal was of something in a field, which now says so.
  place({ path, message }) {
    const holds = (outer) => path === outer || [".", "["].some((next) => path?.startsWith(outer + next));
    const [nearest] = [...this.fields.keys()].filter(holds).sort((a, b) => b.length - a.length);
    if (nearest === undefined) return false;
    const rest = path.slice(nearest.length).replace(/^\./, "");
    this.object(this.fields.get(nearest), `${rest ? `${rest}: ${message}` : capital(message)}.`);
    return true;
  }
}

// A control or a group of them, with its name, its hint and a place for what is wrong.
class Field {
  constructor(name, control, hints, isNameShown) {
    const id = `field-${++made}`, isGroup = !control.matches("input, textarea, select");
    const hint = hints.filter(Boolean).join(" ");
    this.control = withAttributes(control, {
      id, "aria-describedby": `${id}-problem ${id}-hint`, "aria-labelledby": `${id}-name`,
      ...(isGroup && { role: "group", tabindex: -1 }),
    });
    const label = withAttributes(element(isGroup ? "span" : "label", isNameShown ? "name" : "unseen", name),
      { id: `${id}-name`, ...(!isGroup && { for: id }) });
    this.problem = withAttributes(element("p", "problem"), { id: `${id}-problem` });
    this.view = element("div", "field", label, control, this.problem,
      withAttributes(element("p", "hint", hint), { id: `${id}-hint` }));
    control.addEventListener("input", () => this.say(""));
  }

  say(words) {
    this.problem.textContent = words;
    this.control.ariaInvalid = words && this.control.role !== "group" ? true : null;
  }
}

export function editorOf(type, value, name, isNameShown = true) {
  const build = type.isOptional && !isOneControl(type) ? optional : BUILDERS[type.kind] ?? typed;
  const { control, read, hint } = build(type, value ?? undefined, name);
  const field = new Field(name, control, [type.description, hint], isNameShown);
  field.read = (reading, path) => {
    field.say("");
    reading.fields.set(path, field);
    try {
      return read(reading, path);
    } catch (slip) {
      reading.object(field, slip.message);
    }
  };
  return field;
}

const isOneControl = ({ kind }) => kind === "choice" || kind === "boolean" || kind in SPELLINGS;

function typed(type, value) {
  const { tag = "input", attributes = {}, write = String, read = String, hint } = SPELLINGS[type.kind];
  const control = withAttributes(element(tag), { autocomplete: "off", ...attributes });
  if (value !== undefined) control.value = write(value);
  const atFirst = control.value;
  return {
    control,
    hint: [hint, type.isOptional && "May be left empty."].filter(Boolean).join(" "),
    read() {
      if (control.validity.badInput) throw new Error("Finish filling this in.");
      // Untouched, it is the very value, though the control may hold less of it.
      if (value !== undefined && control.value === atFirst) return value;
      if (control.value.trim()) return read(control.value);
      if (type.isOptional) return null;
      if (type.kind === "string") return "";
      throw new Error("Fill this in.");
    },
  };
}

function menu(labels, chosen, nothing) {
  const options = [nothing, ...labels].filter((each) => each !== undefined).map((each) => new Option(each));
  return Object.assign(fill(element("select"), options), { selectedIndex: chosen + (nothing === undefined ? 0 : 1) });
}

function choice(type, value, values, labels) {
  const control = menu(labels, values.indexOf(value), type.isOptional ? "None" : "Choose…");
  return {
    control,
    read() {
      if (!control.selectedIndex && !type.isOptional) throw new Error("Choose one.");
      return values[control.selectedIndex - 1] ?? null;
    },
  };
}

function optional(type, value, name) {
  const present = Object.assign(Object.create(type), { isOptional: false, description: undefined });
  return oneOf([null, present], ["None", "Given"], value === undefined ? 0 : 1, value, name);
}

function union(type, value, name) {
  const { members } = type, schema = JSON.stringify(type.narrowed(value).schema);
  const words = { string: "text", array: "list", integer: "whole number", boolean: "yes or no" };
  const labels = members.map(({ tag, kind }) => titled(tag?.value ?? words[kind] ?? kind));
  const chosen = members.findIndex((member) => JSON.stringify(member.schema) === schema);
  return oneOf(members, labels, Math.max(chosen, 0), value, name);
}

// Only the chosen one is drawn, so a type that holds itself comes to an end.
function oneOf(types, labels, first, value, name) {
  const select = withAttributes(menu(labels, first), { "aria-label": `Kind of ${name}` });
  const control = element("div", "group", select), editors = [];
  const chosen = (at = select.selectedIndex) =>
    types[at] && (editors[at] ??= editorOf(types[at], at === first ? value : undefined, name, false));
  select.oninput = () => {
    select.nextSibling?.remove();
    if (chosen()) control.append(chosen().view);
  };
  select.oninput();
  return { control, read: (reading, path) => (chosen() ? chosen().read(reading, path) : null) };
}

function record(type, value) {
  const { tag } = type, names = type.names.filter((name) => name !== tag?.name);
  const editors = names.map((name) => editorOf(type.part(name), value?.[name], titled(name)));
  return {
    control: fill(element("div", "group fields"), editors.map(({ view }) => view)),
    read: (reading, path) => Object.fromEntries([
      ...(tag ? [[tag.name, tag.value]] : []),
      ...names.map((name, at) => [name, editors[at].read(reading, `${path}.${name}`)]),
    ]),
  };
}

// Rows that a person adds and removes. `editorsFor(item, number)` gives those of one row.
function rows(items, name, editorsFor) {
  const list = element("ol", "entries"), all = new Set();
  const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));
  let numbered = 0;
  const append = (item) => {
    const editors = editorsFor(item, ++numbered);
    const remove = withAttributes(button("Remove", () => {
      all.delete(editors);
      row.remove();
      add.focus();
      changed();
    }, "quiet"), { "aria-label": `Remove item ${numbered} of ${name}` });
    const row = element("li", "", ...editors.map(({ view }) => view), remove);
    all.add(editors);
    return list.appendChild(row);
  };
  const add = withAttributes(button("Add an item", () => {
    append().querySelector("input, textarea, select, button").focus();
    changed();
  }), { "aria-label": `Add an item to ${name}` });
  for (const item of items) append(item);
  return { control: element("div", "group", list, add), all };
}

function array(type, value = [], name) {
  const { control, all } = rows(value, name, (item, number) => [editorOf(type.part(), item, `${name}, item ${number}`, false)]);
  return { control, read: (reading, path) => [...all].map(([item], at) => item.read(reading, `${path}[${at}]`)) };
}

function map(type, value = {}, name) {
  const keyType = new Type({ type: "string" });
  const { control, all } = rows(Object.entries(value), name, ([key, item] = []) =>
    [editorOf(keyType, key, "Name"), editorOf(type.part(), item, "Value")]);
  return {
    control,
    read(reading, path) {
      const keys = [...all].map(([key], at) => key.read(reading, `${path} key ${at}`));
      if (new Set(keys).size < keys.length) throw new Error("Two items have the same name.");
      return Object.fromEntries([...all].map(([, item], at) => [keys[at], item.read(reading, `${path}['${keys[at]}']`)]));
    },
  };
}

async function fileAsJson(blob, name, media_type) {
  const reader = new FileReader();
  reader.readAsDataURL(blob);
  await new Promise((onload, onerror) => Object.assign(reader, { onload, onerror }));
  return { name, media_type, data: reader.result.slice(reader.result.lastIndexOf(",") + 1) };
}

// Its JSON form holds its content, so even one that is kept must be fetched.
function file(type, value) {
  const control = withAttributes(element("input"), { type: "file" });
  const content = async ([chosen]) => {
    if (chosen) return fileAsJson(chosen, chosen.name, chosen.type || "application/octet-stream");
    const response = await fetch(value.url);
    if (!response.ok) throw new Error(response.statusText);
    return fileAsJson(await response.blob(), value.name, value.media_type);
  };
  return {
    control,
    hint: value && `Leave it to keep ${value.name}.`,
    read(reading, path) {
      if (!value && !control.files.length) throw new Error("Choose a file.");
      const filled = {}, failed = () => reading.object(reading.fields.get(path), "The file could not be read.");
      reading.pending.push(content(control.files).then((json) => Object.assign(filled, json), failed));
      return filled;
    },
  };
}

const BUILDERS = {
  union, record, array, map, file,
  choice: (type, value) => choice(type, value, type.schema.enum, type.schema.enum.map((each) => each.replaceAll("_", " "))),
  boolean: (type, value) => choice(type, value, [true, false], ["Yes", "No"]),
  null: () => ({ control: element("div", "soft", "There is no value to give."), read: () => null }),
};
