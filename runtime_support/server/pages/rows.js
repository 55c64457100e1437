// An exported run as a tree of rows. It touches no page.
//
// A call and its return make one row, as do a wait and its decision, even where a pause
// and another process lie between them. Times are seconds since the epoch.

const BROKEN = ["unknown", "stopped", "failed"];
const WORST_FIRST = [...BROKEN, "interrupted", "cancelled", "paused", "open", "done"];
// These events carry the position of the call before them, and follow all that it holds.
const FOLLOWERS = ["caught", "budget", "refusal"];

export const isBroken = (row) => BROKEN.includes(row.outcome);
const outer = (position) => position.slice(0, Math.max(position.lastIndexOf("."), 0));
const shortName = (name) => name.slice(name.lastIndexOf(".") + 1);
const secondsAt = (iso) => Date.parse(iso) / 1000;

// Gives `rows` in the tree's order, the row of the run's `failure` if it has one, and
// `lulls`: the times that end a stretch in which the run only waited.
export function rowsOf(run) {
  const tree = new Tree(run);
  for (const event of run.events ?? []) tree.add(event);
  return tree.finish();
}

class Tree {
  constructor(run) {
    this.run = run;
    this.top = { children: [], blamed: [], depth: -1 };
    this.holders = new Map(); // calls and groups, by position
    this.waits = new Map(); // by request
    this.lulls = new Set();
  }

  add(event) {
    const { kind, position } = event;
    if (kind === "return") return this.ended(this.holders.get(position) ?? this.called(event), event);
    if (kind === "call") return this.holders.get(position) ?? this.called(event);
    if (kind === "wait" || kind === "settled") return this.waited(event);
    const fields = described(event);
    if (fields) this.row(event, fields);
  }

  row({ kind, position, name, source, time, sequence }, fields) {
    let above = outer(position);
    while (above && !this.holders.has(above)) above = outer(above);
    const parent = this.holders.get(above) ?? this.top;
    const row = {
      key: `${sequence}`, position, kind, name, source, start: time, end: time, idle: 0, tokens: 0,
      outcome: "", notes: [], children: [], blamed: [], parent, depth: parent.depth + 1, ...fields,
    };
    parent.children.push(row);
    // It has moved on, so what failed in it before is not why it may fail now.
    if (parent.kind !== "parallel") parent.blamed = isBroken(row) ? [row] : [];
    return row;
  }

  called(event) {
    const { position, name, undo } = event, above = outer(position), title = shortName(name);
    // Only a `parallel` has a position with no event of its own.
    if (above && !undo && !this.holders.has(above)) {
      const group = { key: `group ${above}`, kind: "parallel", title };
      this.holders.set(above, this.row({ ...event, position: above }, group));
    }
    const row = this.row(event, { kind: undo ? "undo" : event.declared_as, title, outcome: "open" });
    if (row.parent.kind === "parallel") row.item = +position.slice(above.length + 1) + 1;
    this.holders.set(position, row);
    return row;
  }

  ended(row, { outcome, time, seconds, error, message }) {
    if (isBroken(row) || row.outcome === "done") {
      // A resumed run replays its earlier calls, and a retry repeats only what failed it.
      if (!row.failedTheRun && outcome === row.outcome) return;
      row = this.retried(row, time - seconds);
    }
    Object.assign(row, { outcome, end: time, failedTheRun: false });
    row.error = isBroken(row) ? { kind: error, message } : undefined;
    if (!isBroken(row)) return;
    row.parent.blamed.push(row);
    if (row.parent.kind === "parallel") row.parent.parent.blamed = [row.parent];
    const chain = row.parent === this.top ? [row] : [];
    for (const each of chain) {
      each.failedTheRun = true;
      for (const cause of each.blamed) chain.push(cause);
    }
  }

  // A tool's failed attempt keeps its row. What holds it is not charged the time between.
  retried(row, start) {
    const attempt = (row.attempt ?? 1) + 1;
    this.lulls.add(start);
    if (row.kind !== "tool") {
      return Object.assign(row, { attempt, idle: row.idle + Math.max(start - row.end, 0) });
    }
    const again = { ...row, key: `${row.key}+`, start, attempt, notes: [], children: [] };
    Object.assign(row, { attempt: attempt - 1, isReplaced: true });
    row.parent.children.push(again);
    this.holders.set(row.position, again);
    return again;
  }

  waited(event) {
    const { request_id: id, role, decision, by, time } = event;
    if (!this.waits.has(id)) {
      const title = event.waits_for ?? "a person";
      this.waits.set(id, this.row(event, { kind: "wait", title, role, outcome: "open" }));
    }
    if (decision) Object.assign(this.waits.get(id), { outcome: decision, by, end: time, resumed: time });
  }

  // The request knows when it was decided, which may be long before the run goes on.
  decided({ request, state, settlement, closed }) {
    const row = this.waits.get(request.id);
    if (!row) return;
    row.deadline = request.deadline && secondsAt(request.deadline);
    row.approvers = request.approvers;
    row.decisions = [...(request.approvals ?? []), ...(settlement ? [settlement] : [])];
    if (settlement) {
      const end = Math.max(secondsAt(settlement.at), row.start);
      Object.assign(row, { outcome: settlement.decision, by: settlement.by, end });
    } else if (state === "withdrawn" || this.run.status === "cancelled") {
      row.outcome = this.run.status === "cancelled" ? "cancelled" : "withdrawn";
      row.end = Math.max(closed ?? row.start, row.start);
    }
  }

  finish() {
    const { run } = this, rows = [], pending = [this.top];
    for (const stored of run.requests ?? []) this.decided(stored);
    while (pending.length) {
      const row = pending.pop();
      if (row !== this.top) rows.push(row);
      for (const child of row.children.sort(byPosition).toReversed()) pending.push(child);
    }
    for (const row of rows.toReversed()) this.sumUp(row);
    for (const row of rows) {
      const cause = row.parent === this.top ? run.error : row.parent.blamed.includes(row) && row.parent.error;
      if (!row.isReplaced) adopt(row, cause);
    }
    let failure = rows[0] && isBroken(rows[0]) ? rows[0] : undefined;
    failure ??= run.error && rows.findLast((row) => row.outcome === "unknown");
    for (let cause = failure; cause; cause = causeOf(cause)) failure = cause;
    return { rows, failure, lulls: this.lulls };
  }

  // All that is inside the row is summed up already.
  sumUp(row) {
    const { run } = this, { children, position } = row;
    const record = run.records?.[position];
    const isOver = !["running", "paused", "accepted"].includes(run.status);
    if (row.kind === "wait") {
      this.lulls.add(row.end).add(row.resumed);
      row.notes = waitNotes(row, run.status);
    } else if (row.kind === "parallel") {
      const latest = children.filter((each) => !each.isReplaced);
      row.outcome = WORST_FIRST.find((worst) => latest.some((each) => each.outcome === worst));
      row.notes = [`${latest.length} item${latest.length === 1 ? "" : "s"}`];
      row.end = children.reduce((end, each) => Math.max(end, each.end), row.end);
      row.idle = children.reduce((idle, each) => Math.max(idle, each.idle), 0);
      row.error = causeOf(row)?.error;
    } else if (run.status === "cancelled" && ["open", "paused"].includes(row.outcome)) {
      row.outcome = "cancelled";
    } else if (isOver && row.outcome === "open") {
      row.outcome = record?.kind === "tool" && !record.ended ? "unknown" : "interrupted";
    }
    if (row.attempt) row.notes.push(row.kind === "tool" ? `attempt ${row.attempt}` : "retried");
    const earlier = run.retried?.[position] ?? [];
    if (row.isReplaced) adopt(row, earlier[row.attempt - 1]);
    else adopt(row, record?.error ?? run.failures?.[position] ?? causeOf(row)?.error);
    if (row.kind === "turn") adopt(row, earlier.at(-1));
    if (row.parent !== this.top) row.parent.tokens += row.tokens;
  }
}

function causeOf(row) {
  const causes = row.blamed.filter((each) => isBroken(each) && !each.isReplaced);
  return causes.find((each) => each.outcome === row.outcome) ?? causes[0];
}

// Events hold only an error's class. Its message is elsewhere in the record, if anywhere.
function adopt(row, error) {
  if (!isBroken(row) || row.error?.message || !error?.message) return;
  if (row.kind === "turn" || [undefined, error.kind].includes(row.error?.kind)) row.error = error;
}

function waitNotes({ role, by, outcome, resumed, approvers, decisions = [] }, status) {
  const last = decisions.at(-1), isDecided = last && outcome === last.decision;
  return [
    role && `role ${role}`,
    by && `by ${by}`,
    outcome === "open" && approvers > 1 && `${decisions.length} of ${approvers} have approved`,
    isDecided && outcome !== "answered" && last.text && `“${last.text}”`,
    isDecided && !resumed && status !== "cancelled" && "not yet resumed",
  ].filter(Boolean);
}

function described(event) {
  const { error, message, input_tokens: read = 0, output_tokens: wrote = 0 } = event;
  switch (event.kind) {
    case "turn": {
      const used = `${read.toLocaleString("en")} in, ${wrote.toLocaleString("en")} out`;
      return {
        title: event.model ?? "model", start: event.time - event.seconds, tokens: read + wrote,
        outcome: error ? "failed" : "", error: error && { kind: error, message },
        notes: [event.summary && "summary of earlier turns", !error && used].filter(Boolean),
      };
    }
    case "decision": return { title: event.target, notes: event.automatic ? ["automatic"] : [] };
    case "refusal": return { title: event.target, notes: [event.reason] };
    case "budget": return { title: event.limit, outcome: "spent" };
    case "caught": return { title: `on failure ${event.family}` };
    case "show": return { title: "message", notes: [event.text] };
  }
}

// Branches interleave in time. By position, each call is followed by its own rows.
function byPosition(a, b) {
  const [left, right] = [a, b].map((row) => (row.order ??= [
    ...row.position.split(".").map(Number), FOLLOWERS.includes(row.kind) ? Infinity : -1,
  ]));
  const at = left.findIndex((ordinal, index) => ordinal !== right[index]);
  return at < 0 ? 0 : left[at] - right[at];
}
