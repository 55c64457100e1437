// The side panel: facts about what is chosen, above its source.

const files = new Map(data.files.map(([name, text]) => [name, text.split(/\r?\n/)]));
const LINES_AROUND = 1000, MOST_CARDS = 300;

// A build names files from the folder that they share, which may differ from ours.
function fileNamed(name) {
  if (files.has(name)) return name;
  const alike = [...files.keys()].filter((f) => f.endsWith(`/${name}`) || name.endsWith(`/${f}`));
  return alike.length === 1 ? alike[0] : null;
}

function locate(source) {
  const [, name, at] = /^(.*):(\d+)$/s.exec(source ?? "") ?? [];
  return [name && fileNamed(name), +at];
}

function lineAt(source) {
  const [file, at] = locate(source);
  return files.get(file)?.[at - 1]?.trim() ?? "";
}

function showSource(source) {
  const [file, at] = locate(source), pane = byId("lines");
  byId("file").textContent = file ? `${file}:${at}` : source ? `${source} is not among the sources` : "Source";
  const first = Math.max(at - LINES_AROUND, 1);
  const lines = file ? files.get(file).slice(first - 1, at + LINES_AROUND) : [];
  fill(pane, lines.map((text, index) => {
    const line = element("div", "line", /^[a-z]/.test(text) ? element("b", "", text) : text);
    line.dataset.number = first + index;
    return line;
  }));
  const line = pane.children[at - first];
  choose(pane, line);
  if (line) pane.scrollTo(0, line.offsetTop - 60);
}

function card(node, mark, notes, ...more) {
  const open = button(node.name, () => chooseAndFocus(node), "link name");
  const lines = notes.filter(Boolean).map((note) => element("p", "soft", note));
  return element("div", "card", mark, open, ...lines, ...more);
}

function cards(items, make, title) {
  const more = items.length - MOST_CARDS;
  return [
    title && element("h3", "", title),
    ...items.slice(0, MOST_CARDS).map(make),
    more > 0 && element("p", "soft", `and ${more} more: search for one`),
  ];
}

function decidersList(decided) {
  const tags = (deciders) => element("span", "tags", ...deciders.map(([kind, who]) => tag(who, kind)));
  return decided.length > 0 && facts(decided.map(([name, deciders]) => [name, tags(deciders)]));
}

function termsList(terms) {
  return terms.length > 0 && fill(element("ul", "term-list"), terms.map((term) => {
    const text = button(element("code", "", term.text), () => showSource(term.source), "link");
    return element("li", "", tag(term.kind), element("span", "", text, " ", element("span", "soft", term.where)));
  }));
}

function reachCard(node, { approved, verdict, path, decided, terms }) {
  const mark = approved ? tag("approved first", "yes") : tag("can run unapproved", "no");
  const notes = [path.join(" › "), approved && verdict.replace("yes: ", "by ")];
  return card(node, mark, notes, decidersList(decided), termsList(terms));
}

const neverCard = (node) => card(node, tag("proved", "yes"), [node.description]);

function showNode(node) {
  const reachers = node.kind !== "tool" ? [] : data.nodes.flatMap((entry) =>
    (entry.tools ?? []).filter(({ id }) => id === node.id).map((route) => [entry, route]));
  const nevers = node.in.filter((edge) => edge.kind === "forbids").map((edge) => edge.from);
  const section = (title, list) => (list ? [element("h3", "", title), list] : []);
  fill(byId("details"), [
    element("h2", "", tag(node.kind), node.name),
    node.description && element("p", "", node.description),
    node.facts?.length && facts(node.facts),
    ...section("Who decides its arguments", decidersList(node.decided ?? [])),
    ...section("Terms", termsList(node.written ?? [])),
    ...(nevers.length ? cards(nevers, neverCard, "Never reached by") : []),
    ...(node.tools ? cards(node.tools, (route) => reachCard(nodes.get(route.id), route),
      `Reaches ${count(node.tools.length, "tool")}`) : []),
    ...(node.kind === "tool" ? cards(reachers, (pair) => reachCard(...pair),
      `Reached from ${count(reachers.length, "entry")}`) : []),
  ]).scrollTop = 0;
  showSource(node.source ?? node.in[0].from.source);
}

function showList(title, list, nevers = []) {
  fill(byId("details"), [
    element("h2", "", title),
    ...cards(list, (node) => card(node, tag(node.kind), [node.id])),
    ...(nevers.length ? cards(nevers, neverCard, "Where data may not go") : []),
  ]);
}

