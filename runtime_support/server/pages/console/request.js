// One request: what is asked, who has approved, and the form that decides it.

import { button, element, fill, tag, withAttributes } from "../elements.js";
import { Reading, editorOf } from "./editors.js";
import { age, announce, banner, blank, capital, deadline, form, go, heading, link, problemLine, submit, text, titled } from "./parts.js";
import { Type } from "./schemas.js";
import { Poll, ask } from "./server.js";
import { about, instant, labelsOf, shown } from "./values.js";

const KINDS = { approve: "Approval", review: "Review", ask: "Question" };
const VERBS = { approved: "approved", edited: "corrected and approved", rejected: "rejected", answered: "answered" };
const LONGEST_TITLE = 201;
const TEXT = new Type({ type: "string" });

const pathName = (path) => titled(path.replaceAll(".", " "));

// A request's title is its own words if it has any, and `kind` then says what it is.
export function wordsFor({ kind, tool, summary, context }) {
  const isTitle = (words) => typeof words === "string" && words.trim() && words.length <= LONGEST_TITLE;
  const own = [summary, context].find(isTitle), name = tool ? titled(tool) : KINDS[kind];
  return own ? { title: own, kind: name } : { title: name };
}

export class RequestView {
  // `next()` gives the id of another request to decide, and `onChange` hears of a decision.
  constructor(id, me, { isMove, next, onChange }) {
    Object.assign(this, { id, me, isMove, next, onChange });
    this.back = link({}, "back", "← Inbox");
    this.view = element("article", "request", this.back);
    this.poll = new Poll(() => ask("request", { id, seen: this.version }), (data) => this.draw(data), () => {
      this.poll.stop();
      fill(this.view, [this.back, blank("This request is not here", "It may be for someone else, or it may have been erased.")]);
      this.view.querySelector("h2").focus();
    });
  }

  stop() {
    this.poll.stop();
  }

  // What a person has typed stays, for as long as they can still send it.
  draw(data) {
    if (!data.version) return;
    const canDecide = data.state === "open" && !data.barred && !data.has_approved;
    const before = this.data, hadFocus = this.view.contains(document.activeElement);
    Object.assign(this, { data, version: data.version });
    if (!before || canDecide !== this.canDecide) this.build(canDecide);
    fill(this.approvals, approvalsOf(data));
    const news = this.news();
    fill(this.outcome, [news]);
    if (before && news && (hadFocus || document.activeElement === document.body)) news.focus();
    else if (before) announce((news ?? this.approvals).innerText);
    else if (this.isMove) this.title.focus();
    if (before) this.onChange();
  }

  build(canDecide) {
    const { request, state, initiator } = this.data, { title, kind } = wordsFor(request);
    const isQuestion = request.kind === "ask", type = new Type(isQuestion ? {} : request.schema);
    this.couldDecide = this.canDecide;
    Object.assign(this, { canDecide, edits: new Map(), outcome: element("div"), approvals: element("div") });
    this.title = heading(2, text(title));
    const editors = new Map((canDecide ? request.editable : []).map((path) => [`.${path}`, this.correctable(path, type)]));
    const section = (name, value, ...rest) => value !== title && value !== null
      && element("section", "card", element("h3", "", name), shown(value, ...rest));
    const parts = [
      // What is being approved comes first: a summary may hold a document of many screens.
      section(isQuestion ? "Question" : "Details", request.context, type, "Details", editors),
      section("Summary", request.summary, new Type(), "Summary"),
      this.approvals,
      canDecide && (isQuestion ? this.answering() : this.deciding()),
    ];
    const run = this.me.may.includes("read") ? link({ run: request.run_id }, "", text(request.run_id)) : text(request.run_id);
    fill(this.view, [
      this.back,
      element("div", "request-head", kind && element("p", "kind", kind), this.title,
        element("p", "times soft", request.opened && element("span", "", "Opened ", age(request.opened)),
          initiator && element("span", "", "Started by ", text(initiator)),
          state === "open" && deadline(request.deadline), request.role && tag(request.role, "source"))),
      this.outcome,
      form("sections", (pressed) => this.submit(pressed), ...parts),
      about([["Opened", request.opened && instant(request.opened)], ["Deadline", request.deadline && instant(request.deadline)],
        ["Labels", labelsOf(request.labels)], ["Run", run]]),
    ]);
    // Enter in a field must not approve a payment.
    this.view.onkeydown = (event) => {
      if (event.key === "Enter" && event.target.matches("input:not([type=file]), select")) event.preventDefault();
    };
  }

  // The value as it was asked for, and a button that opens its editor beneath it.
  correctable(path, whole) {
    let [value, type] = [this.data.request.context, whole];
    for (const step of path.split(".")) [value, type] = [value?.[step], type.narrowed(value).part(step)];
    const name = pathName(path), holder = element("div", "correctable");
    const toggle = button("", () => {
      if (this.edits.delete(path)) {
        holder.lastChild.remove();
      } else {
        this.edits.set(path, editorOf(type, value, `Corrected ${name.toLowerCase()}`));
        const control = holder.appendChild(this.edits.get(path).view).querySelector("input, textarea, select, button");
        control?.focus();
        control?.select?.();
      }
      relabel();
      this.approve.textContent = this.edits.size ? "Approve with corrections" : "Approve";
    }, "quiet");
    const relabel = () => {
      toggle.textContent = this.edits.has(path) ? "Undo" : "Correct";
      toggle.ariaLabel = `${this.edits.has(path) ? "Undo the correction of" : "Correct"} ${name.toLowerCase()}`;
    };
    relabel();
    return fill(holder, [element("div", "asked", shown(value, type, name), toggle)]);
  }

  deciding() {
    this.comment = editorOf(new Type({ type: "string", description: "Needed to reject." }), "", "Comment or reason");
    this.approve = withAttributes(submit("Approve"), { value: "approve" });
    this.problem = problemLine();
    return element("section", "card decision", element("h3", "", "Your decision"), this.comment.view, this.problem,
      element("div", "actions", this.approve, withAttributes(submit("Reject", "danger"), { value: "reject" })));
  }

  answering() {
    const { schema } = this.data.request;
    this.answer = editorOf(schema ? new Type(schema) : TEXT, undefined, "Your answer", false);
    this.problem = problemLine();
    return element("section", "card decision", element("h3", "", "Your answer"), this.answer.view, this.problem,
      element("div", "actions", withAttributes(submit("Send answer"), { value: "answer" })));
  }

  read(decision, reading) {
    if (decision === "answer") {
      const value = this.answer.read(reading, "");
      if (value === "" && !this.data.request.schema) reading.object(this.answer, "Write an answer.");
      return { decision, value };
    }
    const comment = this.comment.read(reading, "comment") || null;
    if (decision === "reject") {
      if (!comment) reading.object(this.comment, "Say why you reject it.");
      return { decision, comment };
    }
    const edits = [...this.edits].map(([path, editor]) => [path, editor.read(reading, `.${path}`)]);
    return { decision, comment, edits: Object.fromEntries(edits) };
  }

  async submit({ value: decision }) {
    const reading = new Reading(), body = this.read(decision, reading);
    this.problem.textContent = "";
    if (!(await reading.isSound())) return;
    this.hasSent = true;
    try {
      await ask("decide", { id: this.id }, body);
    } catch (error) {
      // A check does not say which argument it minds, but with one correction it is that one.
      const [only] = error.status === 422 && !error.path && this.edits.size === 1 ? this.edits.values() : [];
      if (only) reading.object(only, capital(error.message));
      else if (!reading.place(error)) this.problem.textContent = capital(error.message);
      reading.firstAtFault?.control.focus();
    }
    await this.poll.refresh();
  }

  // Why there is nothing to decide, if there is not.
  news() {
    const { state, settlement, request, barred, has_approved, following } = this.data;
    const onward = element("span", "actions",
      following && link({ request: following }, "", "Open what this run now waits for"),
      this.me.may.includes("decide") && button("Next request", () => go({ request: this.next() })));
    if (state === "open") {
      if (barred) return banner("source", "You cannot decide this", capital(barred));
      return has_approved ? banner("approved", "You approved this", "It waits for someone else to approve it too.", onward) : null;
    }
    if (state === "withdrawn") return banner("source", "This request was withdrawn", "Its run no longer waits for it.", onward);
    if (state === "expired" || settlement.decision === "expired") {
      return banner("expired", "This request has expired", "Nobody decided it before its deadline.", onward);
    }
    const { decision, by, at, text: words, value } = settlement, verb = VERBS[decision];
    const isMine = by === this.me.id, wasBeaten = this.couldDecide && !isMine && !has_approved;
    const title = element("span", "", wasBeaten && "Someone got there first: ", isMine ? "You" : text(by ?? "Someone"), ` ${verb} this`);
    const news = banner(wasBeaten ? "held" : decision, title, instant(at), words && text(`“${words}”`, "words"),
      wasBeaten && this.hasSent && "Your decision was not recorded.");
    if (decision === "edited") news.append(corrections(value, request.schema));
    else if (value !== undefined) news.append(shown(value, new Type(request.schema), "The answer"));
    news.append(onward);
    return news;
  }
}

function corrections(edits, schema) {
  return about(Object.entries(edits).map(([path, value]) => {
    const type = path.split(".").reduce((outer, step) => outer.part(step), new Type(schema));
    return [`${pathName(path)} is now`, shown(value, type, pathName(path))];
  }));
}

function approvalsOf({ request: { approvers, approvals }, settlement }) {
  if (approvers === 1) return [];
  const all = settlement?.decision === "approved" ? [...approvals, settlement] : approvals;
  const entry = ({ by, at, text: comment }) => element("li", "", text(by, "person-name"), " approved ", age(at),
    comment && element("p", "soft", text(`“${comment}”`, "words")));
  return [element("section", "card", element("h3", "", `Approvals: ${all.length} of ${approvers}`),
    all.length ? element("ul", "approvals", ...all.map(entry)) : element("p", "soft", `It needs ${approvers} different people. Nobody has approved yet.`))];
}
