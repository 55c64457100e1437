// Small parts that the console's pages share.

import { button, element, fill, moment, withAttributes } from "../elements.js";
import { now, queryOf } from "./server.js";

// These reorder or hide the text around them, so they could show one account and pay another.
// Joiners and variation selectors are left, since some scripts and emoji are written with them.
const UNSEEN = /(?![\t\n\r\u200c\u200d\ufe00-\ufe0f])[\p{Cc}\p{Default_Ignorable_Code_Point}\ufff9-\ufffb]/gu;

// Text from a model, a customer or a host.
export function text(value, className) {
  const spelled = (character) => `⟨U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`;
  return element("bdi", className, String(value).replace(UNSEEN, spelled));
}

export const capital = (words) => words.charAt(0).toUpperCase() + words.slice(1);

// `desk.PayVendor` as "Pay vendor", and `due_date` as "Due date".
export function titled(name) {
  const spaced = name.slice(name.lastIndexOf(".") + 1).replaceAll("_", " ").trim();
  return capital(spaced.replace(/(?<=[a-z0-9])[A-Z](?![A-Z])/g, (letter) => ` ${letter.toLowerCase()}`)) || name;
}

export function link(place, className, ...children) {
  const made = withAttributes(element("a", className, ...children), { href: `./${queryOf(place)}` });
  made.onclick = (event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(place);
  };
  return made;
}

export function go(place) {
  history.pushState(null, "", `./${queryOf(place)}`);
  dispatchEvent(new PopStateEvent("popstate"));
}

export const heading = (level, ...children) => withAttributes(element(`h${level}`, "", ...children), { tabindex: -1 });
export const submit = (label, className = "primary") => element("button", className, label);
export const announce = (words) => (document.querySelector("#spoken").textContent = words);
export const problemLine = () => withAttributes(element("p", "problem"), { role: "alert" });
export const blank = (title, words) => element("div", "blank", heading(2, title), element("p", "soft", words));

export function banner(kind, title, ...lines) {
  const body = lines.filter(Boolean).map((line) => element("p", "", line));
  return withAttributes(element("div", `banner ${kind}`, element("b", "", title), ...body), { tabindex: -1 });
}

// A table may be wider than a phone, and a keyboard must be able to scroll it.
export function scrolling(label, table) {
  return withAttributes(element("div", "scrolling", table), { tabindex: 0, role: "group", "aria-label": label });
}

// A form that is sent once at a time, and that a script sends.
export function form(className, send, ...children) {
  const made = Object.assign(element("form", className, ...children), { noValidate: true });
  made.onsubmit = async (event) => {
    event.preventDefault();
    if (made.ariaBusy) return;
    made.ariaBusy = true;
    try {
      await send(event.submitter);
    } finally {
      made.ariaBusy = null;
    }
  };
  return made;
}

// Asks before something that cannot be taken back. The safe answer has the focus.
export function confirmed(title, words, label) {
  return new Promise((resolve) => {
    const dialog = withAttributes(element("dialog"), { "aria-label": title });
    fill(dialog, [element("h2", "", title), element("p", "", words), element("div", "actions",
      button("Go back", () => dialog.close()), button(label, () => dialog.close("yes"), "danger"))]);
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}

// Draws a list's items, leaving alone each that has not changed, and keeping the focus.
export function redraw(parent, items, draw) {
  const before = new Map([...parent.children].map((child) => [child.key, child]));
  const focused = [...parent.children].find((child) => child.contains(document.activeElement));
  const wanted = items.map((item) => {
    const old = before.get(item.id), drawn = JSON.stringify(item);
    return old?.drawn === drawn ? old : Object.assign(draw(item), { key: item.id, drawn });
  });
  for (const child of before.values()) if (!wanted.includes(child)) child.remove();
  wanted.forEach((child, at) => parent.children[at] === child || parent.insertBefore(child, parent.children[at]));
  if (focused && !parent.contains(document.activeElement)) {
    (wanted.find((child) => child.key === focused.key) ?? wanted[0])?.querySelector("a")?.focus();
  }
}

export const amountOf = (number, unit) => `${number} ${unit}${number === 1 ? "" : "s"}`;

function roughly(seconds) {
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const [size, unit] = units.find(([size]) => seconds >= (size === 86400 ? 2 : 1) * size) ?? [];
  // Rounded down, so a deadline is never later than it says, but for the moments since it was set.
  return size && amountOf(Math.floor(seconds / size + 0.02), unit);
}

function tick(time) {
  const ahead = Date.parse(time.dateTime) / 1000 - now();
  if (time.classList.contains("deadline")) {
    time.textContent = ahead > 0 ? `due in ${roughly(ahead) ?? "under a minute"}` : "past its deadline";
    time.classList.toggle("soon", ahead < 3600);
  } else {
    time.textContent = roughly(-ahead) ? `${roughly(-ahead)} ago` : "just now";
  }
}

function ticking(className, iso) {
  if (!iso) return null;
  const time = withAttributes(element("time", className), { datetime: iso, title: moment(Date.parse(iso) / 1000) });
  tick(time);
  return time;
}

export const age = (iso) => ticking("age", iso);
export const deadline = (iso) => ticking("deadline", iso);
setInterval(() => document.querySelectorAll("time.age, time.deadline").forEach(tick), 5000);
