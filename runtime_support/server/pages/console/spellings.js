// From what a person types to a value's JSON form, and back. A slip throws its own words.

import { parseJson } from "./server.js";

// As people write and paste it: 1234.50, 1,234.50, 1 234,50 or 1.234,50.
function digitsOf(typed) {
  const [, minus, written] = /^(?:\+|([-−]))?(.*)$/s.exec(typed.normalize("NFKC").trim());
  const number = written.replace(/(?<=\d)[ '’](?=\d{3}(?!\d))/g, "");
  if (/^[1-9]\d{0,2},\d{3}$/.test(number)) {
    throw new Error(`Write ${number.replace(",", "")} or ${number.replace(",", ".")}: the comma could mean either.`);
  }
  const forms = [/^(\d*)(?:[.,](\d+))?$/, /^(\d{1,3}(?:,\d{3})+)(?:\.(\d+))?$/, /^(\d{1,3}(?:\.\d{3})+)(?:,(\d+))?$/];
  const [, whole, fraction] = forms.map((each) => each.exec(number)).find(Boolean) ?? [];
  if (!whole && !fraction) throw new Error("Enter a number, such as 1250.00.");
  return `${minus ? "-" : ""}${BigInt(whole.replace(/\D/g, ""))}${fraction ? `.${fraction}` : ""}`;
}

function wholeNumber(typed) {
  const digits = digitsOf(typed.replace(/^(\s*-?\d{1,3}),(\d{3}\s*)$/, "$1$2"));
  if (digits.includes(".")) throw new Error("Enter a whole number.");
  return parseJson(digits);
}

function json(typed) {
  try {
    return parseJson(typed);
  } catch (error) {
    throw new Error(`This is not JSON: ${error.message}`);
  }
}

function localTime(iso) {
  const time = new Date(iso);
  return new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

const digits = (value) => String(value.rawJSON ?? value);

// By a type's kind: the control, its attributes, and how a value is written and read.
export const SPELLINGS = {
  string: { tag: "textarea", attributes: { rows: 1 }, read: (typed) => typed.trim() },
  decimal: { attributes: { inputmode: "decimal", class: "number" }, read: digitsOf },
  integer: { attributes: { inputmode: "numeric", class: "number" }, write: digits, read: wholeNumber },
  number: {
    attributes: { inputmode: "decimal", class: "number" },
    write: digits,
    read: (typed) => Number(/^-?[\d.]+e[-+]?\d+$/i.test(typed) ? typed : digitsOf(typed)),
  },
  date: { attributes: { type: "date" } },
  timestamp: {
    attributes: { type: "datetime-local", step: 1 },
    hint: `In your time zone, ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`,
    write: localTime,
    read: (typed) => new Date(typed).toISOString(),
  },
  duration: { read: (typed) => typed.trim().toUpperCase() },
  json: {
    tag: "textarea",
    attributes: { rows: 3, class: "code", spellcheck: false },
    hint: "As JSON.",
    write: (value) => JSON.stringify(value, null, 2),
    read: json,
  },
};
