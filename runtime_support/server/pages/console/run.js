// One run, followed live, with what an operator can do about it.

import { button, element, fill } from "../elements.js";
import { Timeline } from "../timeline.js";
import { Reading, editorOf } from "./editors.js";
import { announce, banner, blank, capital, confirmed, form, heading, link, problemLine, redraw, submit, text, titled } from "./parts.js";
import { Type } from "./schemas.js";
import { Poll, ask } from "./server.js";
import { about, instant, labelsOf, shown } from "./values.js";

export class RunPage {
  events = [];

  constructor() {
    this.title = heading(1);
    this.problem = problemLine();
    this.retry = button("Retry", () => this.askToRetry(), "primary");
    this.cancel = button("Cancel run", () => this.askToCancel(), "danger");
    for (const name of ["facts", "notes", "calls", "values"]) this[name] = element("div", `sections ${name}`);
    const rows = element("section", "card");
    this.timeline = new Timeline(rows);
    this.back = link({ view: "runs" }, "back", "← Runs");
    this.parts = [this.back, element("div", "page-title", this.title, element("div", "actions", this.retry, this.cancel)),
      this.facts, this.problem, this.notes, this.calls, rows, this.values];
    this.view = element("div", "page run-page", this.back);
  }

  show({ run: id }, isMove) {
    Object.assign(this, { id, isMove });
    const load = () => ask("run", { id, after: this.events.at(-1)?.sequence, seen: this.version });
    this.poll = new Poll(load, (news) => this.take(news), (error) => {
      this.poll.stop();
      fill(this.view, [this.back, blank("This run cannot be shown", capital(error.message))]);
    });
  }

  stop() {
    this.poll.stop();
  }

  take({ events, version, run, more }) {
    this.events = this.events.concat(events);
    this.version = more ? undefined : version;
    if (more) return this.poll.refresh();
    const before = this.run, drawn = run && JSON.stringify([run, this.events.length]);
    if (!run || drawn === this.drawn) return;
    Object.assign(this, { run, drawn });
    const focused = document.activeElement;
    this.draw();
    if (!before) fill(this.view, this.parts);
    else if (before.status !== run.status) announce(`The run is now ${run.status}.`);
    if (before ? !focused.checkVisibility() : this.isMove) this.title.focus({ preventScroll: true });
  }

  draw() {
    const { run } = this, { entry, status, created, initiator, trigger, labels } = run;
    document.title = `${titled(entry)}: ${status}`;
    fill(this.title, [text(titled(entry))]);
    this.retry.hidden = !run.can_retry;
    this.retry.textContent = status === "unknown" ? "Retry the call" + (run.unknown_calls.length > 1 ? "s" : "") : "Retry";
    this.retry.className = status === "unknown" ? "" : "primary";
    this.cancel.hidden = !run.can_cancel;
    fill(this.facts, [about([["Entry", text(entry)], ["Started", instant(created)], ["By", initiator && text(initiator)],
      ["Trigger", trigger && text(trigger)], ["Labels", labelsOf(labels)]])]);
    redraw(this.notes, notesOn(run), ({ title, words, request }) =>
      banner("held", title, words, request && link({ request }, "", "Open the request")));
    redraw(this.calls, run.unknown_calls.map((call) => ({ ...call, id: call.position })), (call) => this.unknownCall(call));
    this.timeline.show({ ...run, events: this.events });
    const values = [{ id: "Arguments", value: run.arguments, schema: run.takes },
      status === "done" && run.result !== null && { id: "Result", value: run.result, schema: run.gives }];
    redraw(this.values, values.filter(Boolean), ({ id, value, schema }) =>
      element("section", "card", element("h2", "", id), shown(value, new Type(schema), id)));
  }

  unknownCall({ position, tool, arguments: given, why, takes, gives }) {
    const editor = editorOf(new Type(gives), undefined, "Its result"), problem = problemLine();
    const send = async () => {
      const reading = new Reading(), value = editor.read(reading, "");
      if (await reading.isSound()) await this.operate({ action: "supply", position, value }, problem, reading);
      reading.firstAtFault?.control.focus();
    };
    return form("card unknown-call", send,
      element("h2", "", `Did “${titled(tool)}” go through?`),
      why && why !== this.run.error?.message && element("p", "soft", text(capital(why), "words")),
      shown(given, new Type(takes), "Its arguments"),
      element("p", "", "It may have acted. Look in the system that it calls. If it did, record its result here.",
        this.run.can_retry && " If it did not, retry it."),
      editor.view, problem, element("div", "actions", submit("Record the result")));
  }

  async askToRetry() {
    const { commits, status, unknown_calls: calls } = this.run;
    const risk = `${calls.map(({ tool }) => titled(tool)).join(", ")} will be called again. What has already acted may act twice.`;
    if (status === "unknown" && !(await confirmed("Retry?", risk, "Call again"))) return;
    await this.operate({ action: "retry", commits }, this.problem);
  }

  async askToCancel() {
    const owed = Object.values(this.run.owed).map(({ tool }) => titled(tool)).join(", ");
    const words = "It will never go on, and its open requests are withdrawn. What it has done is not undone."
      + (owed && ` These undos will not run, and are left to you: ${owed}.`);
    if (await confirmed("Cancel this run?", words, "Cancel the run")) await this.operate({ action: "cancel" }, this.problem);
  }

  async operate(body, problem, reading) {
    if (this.isBusy) return;
    this.isBusy = true;
    problem.textContent = this.problem.textContent = "";
    try {
      await ask("operate", { id: this.id }, { commits: this.run.commits, ...body });
    } catch (error) {
      // After a conflict the call's own form may be gone.
      if (!reading?.place(error)) (error.status === 409 ? this.problem : problem).textContent = capital(error.message);
    }
    this.version = undefined;
    await this.poll.refresh();
    this.isBusy = false;
  }
}

function notesOn({ status, reason, requests }) {
  const waits = requests.filter(({ state }) => state === "open").slice(0, 5).map(({ request: { id, tool, role, person } }) => ({
    id, request: id, title: `Waiting for ${person ?? (role ? `someone in ${role}` : "a person")}`, words: tool && titled(tool),
  }));
  const held = {
    id: "held", title: "This run is held",
    words: "The code that is deployed does not fit what the run has done so far. It goes on by itself once a "
      + `server or worker has code that does. ${reason ? "The difference is given below." : "An operator is shown the difference."}`,
  };
  return status === "held" ? [held] : waits;
}
