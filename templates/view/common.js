// The page's data, and the only two ways that elements are made. Text is never markup.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const nodes = new Map(data.nodes.map((node) => [node.id, node]));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(byId("graph").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

// Spreading a long list into one call would overflow the stack.
function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
  return parent;
}

const tag = (text, kind = text) => element("span", `tag ${kind}`, text);

function count(number, noun) {
  const plural = noun.replace(/y$/, "ie") + "s";
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

function choose(parent, child) {
  parent.querySelector(".chosen")?.classList.remove("chosen");
  child?.classList.add("chosen");
}

