// Joins the parts: choosing a node, searching, and the buttons.

const search = byId("search");
const KINDS = ["trigger", "strategy", "agent", "skill", "tool", "memory", "secret"];
const entries = KINDS.flatMap((kind) => data.nodes.filter((n) => n.tools && n.kind === kind));

function chooseNode(node) {
  search.value = "";
  for (const each of [...data.nodes, ...data.edges]) each.view.classList.remove("dim");
  focusOn(node);
  if (node) return showNode(node);
  showList(count(entries.length, "entry"), entries);
  showSource(entries[0]?.source ?? `${data.files[0][0]}:1`);
}

// Exact names come first, so that Enter chooses the one that was typed.
function matches() {
  const word = search.value.trim().toLowerCase();
  const text = (node) => `${node.id} ${node.kind === "tool" ? node.facts : ""}`.toLowerCase();
  const isExact = (node) => node.name.toLowerCase() === word;
  return data.nodes.filter((n) => text(n).includes(word)).sort((a, b) => isExact(b) - isExact(a));
}

search.oninput = () => {
  if (!search.value) return chooseNode(null);
  if (!byId("all").hidden) focusOn(null);
  const found = new Set(matches());
  for (const node of data.nodes) node.view.classList.toggle("dim", !found.has(node));
  for (const edge of data.edges) edge.view.classList.add("dim");
  showList(`${found.size} found`, [...found]);
};
search.onkeydown = ({ key }) => {
  if (key === "Enter" && matches().length) chooseNode(matches()[0]);
};
document.onkeydown = (event) => {
  if (event.key === "Escape") chooseNode(null);
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
};
byId("all").onclick = () => chooseNode(null);
byId("fit").onclick = () => fit(0.002);
byId("zoom-in").onclick = () => zoom(1.3);
byId("zoom-out").onclick = () => zoom(1 / 1.3);
byId("theme").onclick = () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.className = (root.className || system) === "dark" ? "light" : "dark";
};
window.onresize = () => fit();

const kinds = Map.groupBy(data.nodes, (node) => node.kind);
byId("tally").textContent = KINDS
  .filter((kind) => kinds.has(kind)).map((kind) => count(kinds.get(kind).length, kind)).join(" · ");
drawGraph(chooseNode);
if (data.run) drawRun(data.run);
chooseNode(nodes.get(data.run?.entry));
