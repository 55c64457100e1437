// Draws a run: a summary, why it failed, and a tree of rows to fold, filter and inspect.

import { button, count, duration, element, facts, fill, moment, tag, withAttributes } from "./elements.js";
import { isBroken, rowsOf } from "./rows.js";

const MOST_UNFOLDED = 200; // A longer run starts folded, but for the way to its failure.
const WITHHELD = "The record does not hold this message. It keeps those of tools, model turns, " +
  "branches and the run itself, and a trace holds the others only with trace_payloads.";
let timelines = 0;

export class Timeline {
  // `onChoose(row)` hears of the chosen row, and `lineAt("desk.tb:12")` may give its text.
  constructor(container, { onChoose = () => {}, lineAt = () => "" } = {}) {
    Object.assign(this, { onChoose, lineAt, prefix: `timeline-${++timelines}-` });
    this.folded = new Map(); // what the reader has folded or unfolded, by a row's key
    this.summary = element("div", "run-summary");
    this.notices = element("div");
    this.filter = withAttributes(element("input"), {
      type: "search", placeholder: "Filter rows", "aria-label": "Filter rows",
    });
    this.jump = button("Jump to failure", () => this.reveal(this.failure));
    this.tally = withAttributes(element("span", "soft"), { role: "status" });
    this.list = withAttributes(element("div", "rows"), {
      role: "tree", tabindex: 0, "aria-label": "What the run did",
    });
    this.details = withAttributes(element("div", "row-details"), {
      role: "region", tabindex: 0, "aria-label": "The chosen row", hidden: "",
    });
    const foldAll = (isFolded) => () => {
      for (const row of this.rows) this.folded.set(row.key, isFolded && row.depth > 0);
      this.draw();
    };
    const tools = element("div", "run-tools", this.filter, button("Fold all", foldAll(true)),
      button("Unfold all", foldAll(false)), this.jump, this.tally);
    container.classList.add("timeline");
    fill(container, [this.summary, this.notices, tools, this.list, this.details]);
    this.filter.oninput = () => this.draw();
    this.list.onkeydown = (event) => this.press(event);
    this.list.onfocus = () => {
      if (!this.chosen && this.list.matches(":focus-visible")) this.choose(this.shown[0]);
    };
  }

  // Call it again with a later record of the run. Folds, filter and choice are kept.
  // Each of `warnings` is a sentence to show above the rows.
  show(run, warnings = []) {
    Object.assign(this, rowsOf(run));
    this.scale = timeScale(this.rows, this.lulls);
    this.toFailure = new Set(ancestors(this.failure));
    this.chosen = this.chosen && this.rows.find((row) => row.key === this.chosen.key);
    this.jump.hidden = !this.failure;
    fill(this.summary, [element("h2", "", `Run ${run.id}`), tag(run.status),
      element("span", "soft", figures(run.usage ?? {}))]);
    const notice = (kind, ...lines) =>
      withAttributes(element("div", `run-notice ${kind}`, ...lines), { tabindex: 0 });
    const error = run.status !== "done" && run.status !== "paused" && run.error;
    const owed = Object.values(run.owed ?? {}).map((each) => each.tool).join(", ");
    fill(this.notices, [
      error && notice(run.status, element("p", "", element("b", "", `${error.kind}: `), error.message),
        this.place(error.source ?? this.failure?.source)),
      ...[run.reason, owed && `Undos that are still owed: ${owed}`, ...warnings].filter(Boolean).map((text) => notice("held", text)),
    ]);
    this.draw();
    this.describe();
  }

  place(source) {
    return source && element("code", "", element("span", "soft", `${source}  `), this.lineAt(source));
  }

  isFolded(row) {
    const startsFolded = this.rows.length > MOST_UNFOLDED && row.depth > 0 && !this.toFailure.has(row);
    return !this.matches && (this.folded.get(row.key) ?? startsFolded);
  }

  draw() {
    const word = this.filter.value.trim().toLowerCase();
    this.matches = word && this.rows.filter((row) => wordsOf(row).includes(word));
    const wanted = new Set(word ? this.matches.flatMap((row) => [row, ...ancestors(row)]) : this.rows);
    const open = new Set();
    this.shown = this.rows.filter((row) => {
      const isShown = wanted.has(row) && (row.depth === 0 || open.has(row.parent));
      if (isShown && !this.isFolded(row)) open.add(row);
      return isShown;
    });
    const { scrollTop } = this.list;
    fill(this.list, this.shown.map((row) => (row.view ??= this.drawRow(row))));
    for (const row of this.shown) {
      if (row.children.length) row.view.setAttribute("aria-expanded", open.has(row));
    }
    this.list.scrollTop = scrollTop;
    this.list.hidden = !this.shown.length;
    const all = count(this.rows.length, "row"), some = (this.matches || this.shown).length;
    this.tally.textContent = some < this.rows.length ? `${some.toLocaleString("en")} of ${all}` : all;
    this.mark(this.chosen);
  }

  drawRow(row) {
    const { kind, outcome, start, end, error } = row, took = end - start - row.idle;
    const fold = withAttributes(element("span", "fold"), { "aria-hidden": true });
    // A failure is told where it began, and not again in each call around that.
    const why = isBroken(row) && !row.blamed.some(isBroken) && (error?.message ?? error?.kind);
    const what = element("div", "what", fold, tag(kind), element("b", "", titleOf(row)),
      outcome && outcome !== "done" && tag(outcome),
      element("span", "soft", [...row.notes, why].filter(Boolean).join(", ")));
    what.style.setProperty("--depth", row.depth);
    const bar = element("div", `bar ${isBroken(row) ? outcome : kind}`);
    bar.style.marginLeft = `${this.scale(start) * 98}%`;
    bar.style.width = `${(this.scale(end) - this.scale(start)) * 98}%`;
    const view = element("div", "row", what,
      element("span", "figure tokens", row.tokens && `${row.tokens.toLocaleString("en")} tok`),
      element("span", "figure took", took > 0 && duration(took)),
      element("div", "track", bar), element("span", "place", row.source?.split("/").pop()));
    withAttributes(view, { id: this.prefix + row.key.replace(" ", "-"), role: "treeitem", "aria-level": row.depth + 1 });
    view.onclick = ({ target }) => {
      if (target === fold && row.children.length) this.fold(row, !this.isFolded(row));
      this.choose(row);
    };
    return view;
  }

  fold(row, isFolded) {
    this.folded.set(row.key, isFolded);
    this.draw();
  }

  reveal(row) {
    this.filter.value = "";
    for (const above of ancestors(row)) this.folded.set(above.key, false);
    this.draw();
    this.choose(row, "center");
    this.list.focus({ preventScroll: true });
  }

  press(event) {
    const row = this.chosen, at = this.shown.indexOf(row);
    const isOpen = row?.children.length > 0 && !this.isFolded(row);
    const go = (index) => this.choose(this.shown[Math.min(Math.max(index, 0), this.shown.length - 1)]);
    const toggle = () => row?.children.length && this.fold(row, isOpen);
    const action = {
      ArrowDown: () => go(at + 1),
      ArrowUp: () => go(at - 1),
      PageDown: () => go(at + 10),
      PageUp: () => go(at - 10),
      Home: () => go(0),
      End: () => go(Infinity),
      ArrowRight: () => (isOpen ? go(at + 1) : toggle()),
      ArrowLeft: () => (isOpen ? toggle() : row?.depth && this.choose(row.parent)),
      Enter: toggle,
      " ": toggle,
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  choose(row, block = "nearest") {
    this.chosen = row;
    this.mark(row);
    this.describe();
    row?.view.scrollIntoView({ block });
    if (row) this.onChoose(row);
  }

  mark(row) {
    this.marked?.removeAttribute("aria-selected");
    this.marked = row?.view;
    this.list.removeAttribute("aria-activedescendant");
    if (!row?.view?.isConnected) return;
    row.view.setAttribute("aria-selected", true);
    this.list.setAttribute("aria-activedescendant", row.view.id);
  }

  describe() {
    const row = this.chosen;
    this.details.hidden = !row;
    if (!row) return;
    const { error, resumed, end } = row;
    const close = button("Close", () => {
      this.list.focus({ preventScroll: true });
      this.choose(undefined);
    });
    fill(this.details, [
      element("h3", "", tag(row.kind), titleOf(row), row.outcome && tag(row.outcome), close),
      facts([
        [error?.kind ?? "Error", error && (error.message ?? WITHHELD)],
        ["Failed at", error?.source !== row.source && this.place(error?.source)],
        row.kind === "wait" ? ["Role", row.role] : ["Note", row.notes.join(", ")],
        ...(row.decisions ?? []).map(({ decision, by, at, text }) => [
          decision[0].toUpperCase() + decision.slice(1),
          `${by ? `by ${by}, ` : ""}${moment(Date.parse(at) / 1000)}${text && decision !== "answered" ? `\n“${text}”` : ""}`,
        ]),
        ["Resumed", resumed - end >= 1 && `${duration(resumed - end)} after the decision`],
        ["Deadline", row.outcome === "open" && row.deadline && moment(row.deadline)],
        ["Began", `${moment(row.start)}, at position ${row.position}`],
        ["Line", this.place(row.source)],
      ]),
    ]);
  }
}

const titleOf = ({ title, item }) => (item ? `${title} · item ${item}` : title);

function wordsOf(row) {
  const { kind, outcome, notes, error, source } = row;
  return [kind, titleOf(row), outcome, ...notes, error?.kind, error?.message, source].join(" ").toLowerCase();
}

function ancestors(row) {
  const found = [];
  for (let above = row?.parent; above?.depth >= 0; above = above.parent) found.push(above);
  return found;
}

function figures({ tool_calls = 0, provider_calls = 0, input_tokens = 0, output_tokens = 0, cost, run_ms = 0 }) {
  return [
    count(tool_calls, "tool call"),
    count(provider_calls, "model turn"),
    count(input_tokens + output_tokens, "token"),
    cost && `cost ${cost.toPrecision(3)}`,
    `${duration(run_ms / 1000)} of run time`,
  ].filter(Boolean).join(" · ");
}

// Maps a time to 0..1. A wait of days would squeeze all else flat, so each stretch in
// which the run only waited takes at most a quarter of the room of the work.
function timeScale(rows, lulls) {
  const moments = rows.flatMap((row) => [row.start, row.end, row.resumed ?? row.end]);
  const times = [...new Set(moments)].sort((a, b) => a - b);
  const gaps = times.map((time, index) => time - (times[index - 1] ?? time));
  const ends = [...lulls].filter(Boolean).sort((a, b) => a - b);
  let next = 0, total = 0;
  const isLull = times.map((time) => {
    const before = next;
    while (ends[next] <= time) next++;
    return next > before;
  });
  const work = gaps.reduce((sum, gap, i) => sum + (isLull[i] ? 0 : gap), 0);
  const places = new Map(times.map((time, i) =>
    [time, (total += isLull[i] ? Math.min(gaps[i], work / 4 || 1) : gaps[i])]));
  return (time) => places.get(time) / (total || 1);
}
