// The page's data. `tbc view` joins this folder's scripts to the server's shared ones.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const nodes = new Map(data.nodes.map((node) => [node.id, node]));

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(byId("graph").namespaceURI, tag);
  return fill(withAttributes(made, attributes), children);
}

function choose(parent, child) {
  parent.querySelector(".chosen")?.classList.remove("chosen");
  child?.classList.add("chosen");
}

