// Shows a value to a person, by its type: money, dates, tables and files.

import { count, element, facts, fill, withAttributes } from "../elements.js";
import { amountOf, scrolling, text, titled } from "./parts.js";
import { Attachment } from "./server.js";

const FIRST_ROWS = 100;
const MOST_COLUMNS = 8;

const isRecord = (value) => !(value instanceof Attachment) && typeof value === "object"
  && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);
const isWide = (value) => value instanceof Attachment || isRecord(value)
  || (Array.isArray(value) && value.some(isWide));

// By its digits, since a float would round it.
export function grouped(number) {
  const [, sign, whole, rest] = /^(-?)(\d*)(.*)$/s.exec(number.rawJSON ?? number);
  return `${sign && "−"}${whole.replace(/\B(?=(\d{3})+$)/g, ",")}${rest}`;
}

function timeSpan(iso) {
  const [, sign, ...amounts] = /^(-?)P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?)?$/.exec(iso) ?? [];
  const words = ["day", "hour", "minute"].map((unit, at) => +amounts[at] && amountOf(+amounts[at], unit));
  const said = [...words, amounts[3] && `${amounts[3]} s`].filter(Boolean).join(" ");
  return said ? (sign && "−") + said : iso;
}

function dated(iso, options) {
  const time = new Date(iso), day = { day: "numeric", month: "short", year: "numeric" };
  const words = Number.isNaN(+time) ? iso : time.toLocaleString([], { ...day, ...options });
  return withAttributes(element("time", "", words), { datetime: iso, title: iso });
}

const clock = { hour: "numeric", minute: "2-digit", timeZoneName: "short" };
export const instant = (iso) => dated(iso, /:00(Z|\+00:00)$/.test(iso) ? clock : { ...clock, second: "2-digit" });

// `name` says what it is to someone who cannot see the page. `editors` stand in for the
// values at their paths.
export function shown(value, declared, name, editors = new Map(), path = "") {
  if (editors.has(path)) return editors.get(path);
  if (value === null || value === undefined) return element("span", "soft", "None");
  if (value instanceof Attachment) return attachment(value);
  const type = declared.narrowed(value);
  if (Array.isArray(value)) return listed(value, type.part(), name);
  if (isRecord(value)) return record(value, type, editors, path);
  if (typeof value === "boolean") return text(value ? "Yes" : "No");
  // An Int is as often a year or an id as an amount.
  if (typeof value !== "string") return text(value.rawJSON ?? value, "number");
  switch (type.kind) {
    case "decimal": return text(grouped(value), "number money");
    case "date": return dated(value, { timeZone: "UTC" });
    case "timestamp": return instant(value);
    case "duration": return text(timeSpan(value));
    case "choice": return text(value.replaceAll("_", " "), "choice");
    default: return value ? text(value, "words") : element("span", "soft", "Empty");
  }
}

// A Map's keys are data, and stay as they are. With no schema, a key's spelling tells.
const isField = (key, { kind }) => kind === "record" || (kind === "json" && /^[a-z]+(_[a-z]+)*$/.test(key));
const labelOf = (key, type) => (isField(key, type) ? titled(key) : text(key));

function record(value, type, editors, path) {
  const entries = Object.entries(value);
  if (!entries.length) return element("span", "soft", "Nothing");
  return fill(element("dl", "record"), entries.map(([key, item]) => {
    const part = type.part(key), within = `${path}.${key}`;
    const term = element("dt", "", labelOf(key, type));
    if (part.description) term.title = part.description;
    return element("div", isWide(item) ? "wide" : "", term,
      element("dd", "", shown(item, part, titled(key), editors, within)));
  }));
}

// By the items themselves, since a summary or a step's context may have no schema.
function columnsOf(items, type) {
  if (type.kind === "union" || !items.every(isRecord)) return [];
  const keys = Object.keys(items[0]), heading = JSON.stringify(keys);
  return keys.length <= MOST_COLUMNS && items.every((item) => JSON.stringify(Object.keys(item)) === heading) ? keys : [];
}

function listed(items, type, name) {
  if (!items.length) return element("span", "soft", "No items");
  const columns = columnsOf(items, type), isTabular = columns.length > 0;
  const body = element(isTabular ? "tbody" : "ol", isTabular ? "" : isWide(items) ? "items" : "items plain");
  const cell = (tag, key, content) => element(tag, type.part(key).isNumber ? "figures" : "", content);
  const draw = (item) => (isTabular
    ? element("tr", "", ...columns.map((key) => cell("td", key, shown(item[key], type.part(key), titled(key)))))
    : element("li", "", shown(item, type, name)));
  fill(body, items.slice(0, FIRST_ROWS).map(draw));
  const head = isTabular && element("thead", "", element("tr", "", ...columns.map((key) => cell("th", key, labelOf(key, type)))));
  const whole = isTabular ? scrolling(name, element("table", "", head, body)) : withAttributes(body, { tabindex: -1 });
  if (items.length <= FIRST_ROWS) return whole;
  const more = Object.assign(element("button", "more", `Show all ${count(items.length, "item")}`), { type: "button" });
  more.onclick = () => {
    fill(body, items.map(draw));
    whole.focus({ preventScroll: true });
    more.remove();
  };
  return element("div", "", whole, more);
}

function attachment({ name, media_type, size, shown_as, url }) {
  const [unit, bytes] = [["MB", 1e6], ["kB", 1e3]].find(([, bytes]) => size >= bytes) ?? [];
  const open = withAttributes(element("a", "", shown_as ? "Open " : "Download ", text(name)),
    shown_as ? { href: url, target: "_blank" } : { href: url, download: "" });
  const about = element("span", "soft", `${media_type} · ${unit ? `${(size / bytes).toFixed(1)} ${unit}` : count(size, "byte")}`);
  let preview;
  if (shown_as === "image") {
    preview = withAttributes(element("img"), { alt: name, loading: "lazy", src: url });
    preview.onerror = () => preview.replaceWith(element("p", "soft", "This image cannot be shown."));
  } else if (shown_as === "pdf" && navigator.pdfViewerEnabled) {
    preview = withAttributes(element("iframe"), { title: name, loading: "lazy", src: `${url}#navpanes=0` });
  }
  return element("figure", "", element("figcaption", "", open, about), preview);
}

export function labelsOf(labels) {
  const chips = Object.entries(labels).map(([name, value]) => text(`${name}=${value}`, "label"));
  return chips.length ? element("span", "labels", ...chips) : null;
}

export const about = (pairs) => Object.assign(facts(pairs), { className: "about" });
