// How a page makes its elements and spells its figures. Text is never markup.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  return fill(made, children);
}

// Spreading a long list into one call would overflow the stack.
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
  return parent;
}

export function withAttributes(made, attributes) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

export function button(label, onclick, className) {
  return Object.assign(element("button", className, label), { type: "button", onclick });
}

export const tag = (text, kind = text) => element("span", `tag ${kind}`, text);

// A list of [name, value]. One with no value is left out.
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return fill(element("dl"), given.flatMap(([k, v]) => [element("dt", "", k), element("dd", "", v)]));
}

export function count(number, noun) {
  const plural = noun.replace(/y$/, "ie") + "s";
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

export function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, "ms"];
  const amount = seconds / size;
  return `${amount.toFixed(amount < (unit === "ms" ? 10 : 100) ? 1 : 0)} ${unit}`;
}

export function moment(seconds) {
  return new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
}
