// Draws the graph from the columns and rows in the data; focus, pan and zoom.

const HEIGHT = 58, ROW = 72, WIDEST = 250;
const pen = document.createElement("canvas").getContext("2d");
const FONTS = { name: "600 14px", kind: "600 10.5px", note: "11px" };
const family = getComputedStyle(document.body).fontFamily;

function widthOf(text, style) {
  pen.font = `${FONTS[style]} ${family}`;
  return pen.measureText(text).width;
}

const WIDTH = Math.ceil(Math.min(WIDEST, 26 + data.nodes.reduce((widest, node) => Math.max(
  widest, widthOf(node.name, "name"), widthOf(node.note, "note"),
  widthOf(`${node.kind}    ${node.terms}`.toUpperCase(), "kind"),
), 106)));

// Names that are too long often differ only at their ends.
function fitted(text, style) {
  const isName = style === "name";
  let kept = Math.min(text.length, 60), shown = text;
  while (widthOf(shown, style) > WIDTH - 22 && --kept > 2) {
    shown = isName ? `${text.slice(0, kept / 2)}…${text.slice(-kept / 2)}` : `${text.slice(0, kept)}…`;
  }
  return shown;
}

const COLUMN = WIDTH + 92;
const svg = byId("graph"), world = byId("world");
const camera = { x: 0, y: 0, scale: 1 };
let visible = new Set();

function drawGraph(onChoose) {
  for (const node of data.nodes) Object.assign(node, { out: [], in: [] });
  for (const edge of data.edges) {
    [edge.from, edge.to] = [nodes.get(edge.source), nodes.get(edge.target)];
    edge.from.out.push(edge);
    edge.to.in.push(edge);
    edge.path = shape("path", {});
    edge.text = edge.label && shape("text", {}, edge.label);
    edge.view = shape("g", { class: `edge ${edge.kind}` }, edge.path, edge.text);
  }
  for (const node of data.nodes) drawNode(node, onChoose);
  // Tab goes through the nodes as they are read: by column, and then downward.
  const inOrder = data.nodes.toSorted((a, b) => a.at[0] - b.at[0] || a.at[1] - b.at[1]);
  fill(world, [...data.edges, ...inOrder].map((each) => each.view));
}

function drawNode(node, onChoose) {
  const { kind, name, note, terms } = node, drop = note ? 0 : 7;
  const label = [`${kind} ${name}`, note, terms].filter(Boolean).join(", ");
  node.view = shape(
    "g",
    { class: `node ${kind}`, tabindex: 0, role: "button", "data-id": node.id },
    shape("title", {}, label),
    shape("rect", { width: WIDTH, height: HEIGHT, rx: 9 }),
    shape("text", { class: "kind", x: 12, y: 16 + drop }, kind.toUpperCase()),
    terms && shape("text", { class: "kind terms", x: WIDTH - 10, y: 16 + drop }, terms.toUpperCase()),
    shape("text", { class: "name", x: 12, y: 33 + drop }, fitted(name, "name")),
    note && shape("text", { class: "note", x: 12, y: 49 }, fitted(note, "note")),
  );
  const light = (on) => () => {
    for (const edge of [...node.in, ...node.out]) edge.view.classList.toggle("near", on);
  };
  node.view.onclick = () => onChoose(node);
  node.view.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onChoose(node);
  });
  node.view.onpointerenter = light(true);
  node.view.onpointerleave = light(false);
}

// A `never` runs nothing, so its edges are not followed.
function spread(starts, side, end) {
  const found = new Set(starts);
  for (const node of found) {
    for (const edge of node[side]) if (edge.kind !== "forbids") found.add(edge[end]);
  }
  return found;
}

// With a node, show only what leads to it, what it leads to, and each `never` on those.
function focusOn(node) {
  const starts = node?.kind === "never" ? [node, ...node.out.map((edge) => edge.to)] : [node];
  const above = node && spread(starts, "in", "from"), below = node && spread([node], "out", "to");
  const edges = new Set(data.edges.filter((e) => !node || above.has(e.to) || below.has(e.from) ||
    (e.kind === "forbids" && below.has(e.to))));
  visible = new Set(node ? [...above, ...below, ...[...edges].map((e) => e.from)] : data.nodes);
  const spot = ([column, row], height) => ({ x: column * COLUMN, y: row * ROW, height });
  for (const each of data.nodes) each.spot = spot(each.at, ROW);
  for (const edge of edges) edge.spots = edge.bends.map((at) => spot(at, 14));
  if (visible.size < data.nodes.length) {
    closeRanks([...[...visible].map((n) => n.spot), ...[...edges].flatMap((e) => e.spots)]);
  }
  for (const each of data.nodes) {
    each.view.classList.toggle("off", !visible.has(each));
    each.view.setAttribute("transform", `translate(${each.spot.x} ${each.spot.y - HEIGHT / 2})`);
  }
  for (const edge of data.edges) edge.view.classList.toggle("off", !edges.has(edge));
  edges.forEach(route);
  choose(world, node?.view);
  byId("all").hidden = !node;
  fit();
}

// Each column keeps the layout's order, and loses the gaps that hidden nodes left.
function closeRanks(spots) {
  for (const column of Map.groupBy(spots, (spot) => spot.x).values()) {
    let top = -column.reduce((sum, spot) => sum + spot.height, 0) / 2;
    for (const spot of column.sort((a, b) => a.y - b.y)) {
      spot.y = top + spot.height / 2;
      top += spot.height;
    }
  }
}

function route({ from, to, kind, spots, path, text }) {
  if (from === to) {
    const { x, y } = from.spot;
    return path.setAttribute("d", `M${x + WIDTH} ${y - 14}c36 -12 36 22 1 10`);
  }
  const forward = from.spot.x < to.spot.x;
  // An edge that runs back is drawn lower, clear of the one that it answers.
  const [enter, leave, drop] = forward ? [0, WIDTH, 0] : [WIDTH, 0, 12];
  // A `never` ends beside the arrows, so that it does not seem to bar them.
  const aside = kind === "forbids" ? (from.spot.y > to.spot.y ? 17 : -17) : 0;
  let x = from.spot.x + leave, y = from.spot.y + drop, d = `M${x} ${y}`;
  text && text.setAttribute("x", (x + (spots[0] ?? to.spot).x) / 2);
  text && text.setAttribute("y", (y + (spots[0] ?? to.spot).y) / 2 - 4);
  for (const spot of [...spots, to.spot]) {
    const isEnd = spot === to.spot, endX = spot.x + enter, endY = spot.y + (isEnd ? drop + aside : 0);
    const middle = (x + endX) / 2;
    d += `C${middle} ${y} ${middle} ${endY} ${endX} ${endY}`;
    [x, y] = [spot.x + leave, endY];
    if (!isEnd) d += `H${x}`;
  }
  path.setAttribute("d", d);
}

function look(x, y, scale) {
  Object.assign(camera, { x, y, scale });
  world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

// A graph too big to read whole starts at its top left, unless `smallest` allows it.
function fit(smallest = 0.7) {
  const box = world.getBBox(), { width, height } = svg.getBoundingClientRect();
  const whole = Math.min((width - 48) / box.width, (height - 88) / box.height, 1.3);
  const scale = Math.max(whole, smallest);
  const x = Math.max((width - box.width * scale) / 2, 24);
  const y = Math.max((height - box.height * scale) / 2, 44);
  look(x - box.x * scale, y - box.y * scale, scale);
  const chosen = [...visible].find((node) => node.view.classList.contains("chosen"));
  if (chosen && whole < scale) {
    const isWide = box.width * scale > width, isTall = box.height * scale > height;
    look(
      isWide ? Math.min(camera.x, width / 2 - (chosen.spot.x + WIDTH / 2) * scale) : camera.x,
      isTall ? height / 2 - chosen.spot.y * scale : camera.y,
      scale,
    );
  }
}

function bringIntoView({ spot }, smallest = 0) {
  const { width, height } = svg.getBoundingClientRect(), scale = Math.max(camera.scale, smallest);
  const x = (spot.x + WIDTH / 2) * scale, y = spot.y * scale;
  const isInside = (middle, size, room) => Math.abs(middle - room / 2) <= (room - size * scale) / 2;
  const isSeen = isInside(camera.x + x, WIDTH, width) && isInside(camera.y + y, HEIGHT, height);
  if (!isSeen || scale !== camera.scale) look(width / 2 - x, height / 2 - y, scale);
}

byId("stage").addEventListener("focusin", ({ target }) => {
  const node = nodes.get(target.dataset.id);
  if (node && target.matches(":focus-visible")) bringIntoView(node);
});

function zoom(factor, x = svg.clientWidth / 2, y = svg.clientHeight / 2) {
  const scale = Math.min(Math.max(camera.scale * factor, 0.002), 3), by = scale / camera.scale;
  look(x - (x - camera.x) * by, y - (y - camera.y) * by, scale);
}

svg.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top } = svg.getBoundingClientRect();
  zoom(Math.exp(-event.deltaY / 500), event.clientX - left, event.clientY - top);
}, { passive: false });

svg.onpointerdown = (down) => {
  const { x, y } = camera;
  svg.onpointermove = (move) => {
    const dx = move.clientX - down.clientX, dy = move.clientY - down.clientY;
    if (!move.buttons || (Math.hypot(dx, dy) < 4 && !svg.hasPointerCapture(move.pointerId))) return;
    svg.setPointerCapture(move.pointerId); // So that a drag ends in no click on a node.
    look(x + dx, y + dy, camera.scale);
  };
};
svg.onpointerup = () => (svg.onpointermove = null);

