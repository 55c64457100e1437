// Joins the parts: choosing a node, searching, and the buttons.

const search = byId("search");
const KINDS = ["trigger", "strategy", "agent", "skill", "tool", "memory", "secret", "never"];
const entries = KINDS.flatMap((kind) => data.nodes.filter((n) => n.tools && n.kind === kind));

function chooseNode(node) {
  search.value = "";
  for (const each of [...data.nodes, ...data.edges]) each.view.classList.remove("dim");
  focusOn(node);
  if (node) return showNode(node);
  showList(count(entries.length, "entry"), entries, data.nodes.filter((n) => n.kind === "never"));
  showSource(entries[0]?.source ?? `${data.files[0][0]}:1`);
}

// What was pressed is about to go, and the focus must not be lost with it.
function chooseAndFocus(node) {
  chooseNode(node);
  byId("details").focus();
}

// On a narrow screen the details stand under the graph, and both are brought into sight.
function chooseInGraph(node) {
  chooseNode(node);
  if (matchMedia("(max-width: 900px)").matches) byId("stage").scrollIntoView();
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
  const found = matches(), lit = spread(found, "in", "from");
  for (const node of data.nodes) node.view.classList.toggle("dim", !lit.has(node));
  for (const edge of data.edges) edge.view.classList.toggle("dim", !lit.has(edge.from) || !lit.has(edge.to));
  if (found.length) bringIntoView(found[0], 0.7);
  showList(`${found.length} found`, found);
};
search.onkeydown = ({ key }) => {
  if (key === "Enter" && matches().length) chooseNode(matches()[0]);
};
document.onkeydown = (event) => {
  if (event.key === "Escape" && !byId("run").contains(event.target)) chooseNode(null);
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    search.focus();
  }
};
byId("all").onclick = () => chooseAndFocus(null);
byId("fit").onclick = () => fit(0.002);
byId("zoom-in").onclick = () => zoom(1.3);
byId("zoom-out").onclick = () => zoom(1 / 1.3);
byId("theme").onclick = () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.className = (root.className || system) === "dark" ? "light" : "dark";
};
// A phone changes its height as it scrolls, which should not undo a pan.
let lastWidth = innerWidth;
window.onresize = () => {
  if (innerWidth !== lastWidth) fit();
  lastWidth = innerWidth;
};

const kinds = Map.groupBy(data.nodes, (node) => node.kind);
byId("tally").textContent = KINDS
  .filter((kind) => kinds.has(kind)).map((kind) => count(kinds.get(kind).length, kind)).join(" · ");
drawGraph(chooseInGraph);
if (data.run) {
  const onChoose = (row) => {
    choose(world, nodes.get(row.name)?.view);
    showSource(row.error?.source ?? row.source);
  };
  const changed = data.changed.slice(0, 10).join(", ");
  byId("run").hidden = byId("skip").hidden = false;
  new Timeline(byId("run"), { onChoose, lineAt })
    .show(data.run, [changed && `Changed or moved since this run began, so lines may be off: ${changed}`]);
}
chooseNode(nodes.get(data.run?.entry));
