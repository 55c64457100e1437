// The recorded run: a summary, then a row for each call, turn, decision and wait.

function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, "ms"];
  return `${(seconds / size).toFixed(seconds / size < 10 ? 1 : 0)} ${unit}`;
}

// Maps a time to 0..1. A wait of days would squeeze all else flat, so each stretch in
// which a person is awaited takes at most a quarter of the room of the work.
function timeScale(rows) {
  const times = [...new Set(rows.flatMap((row) => [row.start, row.end]))].sort((a, b) => a - b);
  const settled = new Set(rows.filter((row) => row.kind === "wait").map((row) => row.end));
  const gaps = times.map((time, index) => time - (times[index - 1] ?? time));
  const work = gaps.reduce((sum, gap, i) => sum + (settled.has(times[i]) ? 0 : gap), 0);
  let total = 0;
  const places = new Map(times.map((time, i) =>
    [time, (total += settled.has(time) ? Math.min(gaps[i], work / 4 || 1) : gaps[i])]));
  return (time) => places.get(time) / (total || 1);
}

function drawRow(row, scale) {
  const outcome = row.outcome && row.outcome !== "done" && tag(row.outcome);
  const what = element("div", "what", tag(row.kind), element("b", "", row.title),
    row.kind !== "refusal" && outcome, element("span", "soft", row.note));
  what.style.paddingLeft = `${Math.min(row.depth, 16) * 18}px`;
  const bar = element("div", `bar ${row.kind}`);
  bar.style.marginLeft = `${scale(row.start) * 98}%`;
  bar.style.width = `${(scale(row.end) - scale(row.start)) * 98}%`;
  const link = element("a", "", row.source?.split("/").pop());
  link.href = "#source";
  const view = element("div", "row", what,
    element("span", "figure tokens", row.tokens && `${row.tokens.toLocaleString("en")} tok`),
    element("span", "figure", row.end > row.start && duration(row.end - row.start)),
    element("div", "track", bar), link);
  view.onclick = (event) => {
    event.preventDefault();
    choose(byId("rows"), view);
    choose(world, nodes.get(row.node)?.view);
    showRow(row);
  };
  return view;
}

function drawRun({ id, status, usage, changed, rows }) {
  const figures = [
    count(usage.tool_calls, "tool call"),
    count(usage.provider_calls, "model turn"),
    count(usage.input_tokens + usage.output_tokens, "token"),
    usage.cost && `cost ${usage.cost.toPrecision(3)}`,
    `${duration(usage.run_ms / 1000)} of run time`,
  ];
  const scale = timeScale(rows);
  const part = (id, children) => Object.assign(fill(element("div", ""), children), { id });
  fill(byId("run"), [
    part("summary", [element("h2", "", `Run ${id}`), tag(status),
      element("span", "soft", figures.filter(Boolean).join(" · "))]),
    changed.length && part("stale", [
      `Changed since this run began, so lines may be off: ${changed.slice(0, 10).join(", ")}`]),
    part("rows", rows.map((row) => drawRow(row, scale))),
  ]).hidden = false;
}

