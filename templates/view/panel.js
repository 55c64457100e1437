// The side panel: facts about what is chosen, above its source.

const files = new Map(data.files);
const LINES_AROUND = 1000, MOST_CARDS = 300;

// A build names files from the folder that they share, which may differ from ours.
function fileNamed(name) {
  if (files.has(name)) return name;
  const alike = [...files.keys()].filter((f) => f.endsWith(`/${name}`) || name.endsWith(`/${f}`));
  return alike.length === 1 ? alike[0] : null;
}

function showSource(source) {
  const [, name, at] = /^(.*):(\d+)$/s.exec(source ?? "") ?? [];
  const file = name && fileNamed(name), pane = byId("lines");
  byId("file").textContent = file ? `${file}:${at}` : source ? `${source} is not among the sources` : "";
  const first = Math.max(at - LINES_AROUND, 1);
  const lines = file ? files.get(file).split(/\r?\n/).slice(first - 1, +at + LINES_AROUND) : [];
  fill(pane, lines.map((text, index) => {
    const line = element("div", "line", /^[a-z]/.test(text) ? element("b", "", text) : text);
    line.dataset.number = first + index;
    return line;
  }));
  const line = pane.children[at - first];
  choose(pane, line);
  if (line) pane.scrollTo(0, line.offsetTop - 60);
}

function card(node, mark, ...notes) {
  const lines = notes.filter(Boolean).map((note) => element("p", "soft", note));
  const made = element("button", "card", mark, element("b", "", node.name), ...lines);
  made.onclick = () => chooseNode(node);
  return made;
}

function cards(title, items, make) {
  const more = items.length - MOST_CARDS;
  return [
    element("h3", "", title),
    ...items.slice(0, MOST_CARDS).map(make),
    more > 0 && element("p", "soft", `and ${more} more: search for one`),
  ];
}

function reachCard(node, [, approved, verdict, path]) {
  const mark = approved ? tag("approved first", "yes") : tag("can run unapproved", "no");
  return card(node, mark, path.join(" › "), approved && verdict.replace("yes: ", "by "));
}

function showNode(node) {
  const facts = (node.facts ?? []).flatMap(([k, v]) => [element("dt", "", k), element("dd", "", v)]);
  const reachers = node.kind !== "tool" ? [] : data.nodes.flatMap((entry) =>
    (entry.tools ?? []).filter(([id]) => id === node.id).map((route) => [entry, route]));
  fill(byId("details"), [
    element("h2", "", tag(node.kind), node.name),
    node.description && element("p", "", node.description),
    facts.length && element("dl", "", ...facts),
    ...(node.tools ? cards(`Reaches ${count(node.tools.length, "tool")}`, node.tools,
      (route) => reachCard(nodes.get(route[0]), route)) : []),
    ...(node.kind === "tool" ? cards(`Reached from ${count(reachers.length, "entry")}`, reachers,
      (pair) => reachCard(...pair)) : []),
  ]);
  showSource(node.source ?? node.in[0].from.source);
}

function showList(title, list) {
  fill(byId("details"), cards(title, list, (node) => card(node, tag(node.kind), node.id)));
}

function showRow(row) {
  fill(byId("details"), [
    element("h2", "", tag(row.kind), row.title, " ", row.outcome && tag(row.outcome)),
    row.note && element("p", "", row.note),
    element("p", "soft", `${row.node} · ${new Date(row.start * 1000).toJSON()}`),
  ]);
  showSource(row.source);
}

