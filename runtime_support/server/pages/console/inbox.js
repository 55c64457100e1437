// The inbox: what waits for this person, oldest first, beside the request that is open.

import { button, element, fill, tag, withAttributes } from "../elements.js";
import { age, announce, blank, capital, deadline, heading, link, redraw, text, titled } from "./parts.js";
import { RequestView, wordsFor } from "./request.js";
import { Type } from "./schemas.js";
import { Poll, ask } from "./server.js";
import { grouped } from "./values.js";

export class InboxPage {
  constructor(me) {
    Object.assign(this, { me, rows: [], cursors: [] });
    this.title = heading(1, "Inbox");
    this.tally = element("span", "soft");
    this.list = element("ul", "requests");
    this.note = element("div");
    this.earlier = button("Previous page", () => this.turn(this.cursors.slice(0, -1)));
    this.later = button("Next page", () => this.turn([...this.cursors, this.rows.at(-1).id]));
    this.earlier.hidden = this.later.hidden = true;
    this.pane = withAttributes(element("section", "pane"), { "aria-label": "The chosen request" });
    const queue = element("section", "queue", element("div", "page-title", this.title, this.tally),
      this.list, this.note, element("div", "pager", this.earlier, this.later));
    this.view = element("div", "inbox", queue, this.pane);
    document.title = "Inbox";
    if (me.may.includes("decide")) {
      const load = () => ask("inbox", { after: this.cursors.at(-1) });
      this.poll = new Poll(load, (page) => this.draw(page), (error) => this.refused(error));
    } else {
      fill(this.note, [blank("You have no inbox", "Open a request by the link that you were sent.")]);
    }
  }

  show({ request }, isMove) {
    this.open?.stop();
    this.chosen = request;
    const next = () => this.rows.find((row) => row.id !== request && !row.has_approved)?.id;
    this.open = request && new RequestView(request, this.me, { isMove, next, onChange: () => this.poll?.refresh() });
    this.view.classList.toggle("has-request", Boolean(request));
    fill(this.pane, [this.open?.view ?? element("p", "soft blank", "Choose a request to see it here.")]);
    this.pane.scrollTop = 0;
    scrollTo(0, 0);
    this.mark();
    if (isMove && !request) this.title.focus();
  }

  turn(cursors) {
    Object.assign(this, { cursors, known: undefined });
    this.title.focus();
    this.poll.refresh();
  }

  // The request that the page begins after may have been erased.
  refused(error) {
    if (this.cursors.length) this.turn([]);
    else fill(this.note, [blank("The inbox cannot be shown", capital(error.message))]);
  }

  draw({ requests, more }) {
    if (!requests.length && this.cursors.length) return this.turn(this.cursors.slice(0, -1));
    const isNew = (row) => this.known && !this.known.has(row.id);
    if (!more && requests.some(isNew)) announce(`New in the inbox: ${wordsFor(requests.findLast(isNew)).title}`);
    Object.assign(this, { rows: requests, known: new Set(requests.map((row) => row.id)) });
    redraw(this.list, requests, drawRow);
    this.mark();
    const waiting = `${requests.length}${more ? "+" : ""}`, page = this.cursors.length;
    this.tally.textContent = page ? `page ${page + 1}` : requests.length ? `${waiting} waiting, oldest first` : "";
    document.title = requests.length && !page ? `(${waiting}) Inbox` : "Inbox";
    this.view.classList.toggle("is-empty", !requests.length);
    fill(this.note, [!requests.length && blank("All clear", "Nothing is waiting for you. New requests appear here by themselves.")]);
    this.earlier.hidden = !page;
    this.later.hidden = !more;
  }

  mark() {
    for (const row of this.list.children) row.firstChild.ariaCurrent = row.key === this.chosen ? true : null;
  }

  stop() {
    this.poll?.stop();
    this.open?.stop();
  }
}

function drawRow(row) {
  const { id, context, schemas, approvers, approved, has_approved } = row;
  const { title, kind } = wordsFor(row);
  // With two amounts, putting one forward could mislead.
  const amounts = Object.keys(schemas).filter((name) => new Type({ ...schemas[name], $ref: undefined }).kind === "decimal");
  const [amount] = amounts.length === 1 && row.kind !== "ask" ? amounts : [];
  const others = Object.keys(schemas).filter((name) => name !== amount && typeof context[name] === "string");
  const line = kind ?? others.slice(0, 3).map((name) => context[name]).join(" · ");
  const progress = approvers > 1 && tag(has_approved ? "You approved" : `${approved} of ${approvers} approved`, has_approved ? "approved" : "running");
  return element("li", "", link({ request: id }, "request-row",
    text(title, "title"),
    amount && withAttributes(text(grouped(context[amount]), "number money"), { title: titled(amount) }),
    line && text(line, "line soft"),
    element("span", "times soft", age(row.opened), deadline(row.deadline), progress)));
}
