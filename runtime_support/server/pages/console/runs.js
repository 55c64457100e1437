// The list of runs, newest first. Its filters are in the address, so a list can be shared.

import { element, fill, tag, withAttributes } from "../elements.js";
import { age, blank, capital, form, go, heading, link, problemLine, redraw, submit, text } from "./parts.js";
import { Poll, ask } from "./server.js";
import { labelsOf } from "./values.js";

export class RunsPage {
  constructor() {
    this.title = heading(1, "Runs");
    this.controls = {
      status: element("select"),
      entry: element("select"),
      label: withAttributes(element("input"), { type: "search", placeholder: "tenant=acme" }),
    };
    const apply = () => go({ view: "runs", ...Object.fromEntries(new FormData(this.filters)) });
    const fields = Object.entries(this.controls).map(([name, control]) => element("div", "field",
      withAttributes(element("label", "name", capital(name)), { for: name }), withAttributes(control, { name, id: name })));
    this.filters = form("filters", apply, ...fields, submit("Filter", ""));
    this.controls.status.onchange = this.controls.entry.onchange = apply;
    this.problem = problemLine();
    this.body = element("tbody");
    const columns = ["Run", "Status", "Labels", "Started", "Changed"].map((name) => element("th", "", name));
    this.table = element("table", "runs card", element("thead", "", element("tr", "", ...columns)), this.body);
    this.table.hidden = true;
    this.note = element("div");
    this.pager = element("div", "pager");
    this.view = element("div", "page", element("div", "page-title", this.title), this.filters, this.problem,
      this.table, this.note, this.pager);
    this.choices = { statuses: [], entries: [] };
    document.title = "Runs";
  }

  show({ status, entry, label, before }, isMove) {
    this.stop();
    this.wanted = { status, entry, label };
    this.drawFilters();
    const load = async () => {
      if (!this.choices.statuses.length) {
        this.choices = await ask("filters");
        this.drawFilters();
      }
      return ask("runs", { ...this.wanted, before });
    };
    this.poll = new Poll(load, (page) => this.draw(page, before), (error) => {
      this.problem.textContent = capital(error.message);
      this.table.hidden = this.pager.hidden = true;
    });
    this.controls.label.value = label ?? "";
    if (isMove && !this.filters.contains(document.activeElement)) this.title.focus();
  }

  drawFilters() {
    for (const [name, known] of [["status", this.choices.statuses], ["entry", this.choices.entries]]) {
      const chosen = this.wanted[name] ?? "", values = [...new Set(["", ...known, chosen])];
      fill(this.controls[name], values.map((value) => new Option(value || "Any", value))).value = chosen;
    }
  }

  draw({ runs, more }, before) {
    this.problem.textContent = "";
    this.table.hidden = !runs.length;
    this.pager.hidden = false;
    redraw(this.body, runs, drawRow);
    const isFiltered = Object.values(this.wanted).some(Boolean);
    fill(this.note, [!runs.length && blank("No runs", isFiltered ? "None matches these filters." : "They appear here as they start.")]);
    const place = { view: "runs", ...this.wanted };
    const pages = [before && { id: "Newest runs", place }, more && { id: "Older runs", place: { ...place, before: runs.at(-1).id } }];
    redraw(this.pager, pages.filter(Boolean), (page) => element("span", "", link(page.place, "", page.id)));
  }

  stop() {
    this.poll?.stop();
  }
}

function drawRow({ id, entry, status, reason, labels, created, updated }) {
  const cell = (className, ...children) => element("td", className, ...children);
  return element("tr", "",
    cell("run", link({ run: id }, "", text(entry, "title"), text(id, "id soft")), reason && text(reason, "reason soft")),
    cell("", tag(status)), cell("", labelsOf(labels)), cell("when soft", age(created)), cell("when changed soft", age(updated)));
}
