// The console's frame: who is signed in, and which page the address names.

import { button, element, fill, withAttributes } from "../elements.js";
import { InboxPage } from "./inbox.js";
import { blank, capital, form, heading, link, problemLine, submit, text } from "./parts.js";
import { RunPage } from "./run.js";
import { RunsPage } from "./runs.js";
import { ask } from "./server.js";

const header = document.querySelector("header"), main = document.querySelector("main");
let me, page;

function pageFor(place) {
  if (place.run) return RunPage;
  const onlyReads = me.may.includes("read") && !me.may.includes("decide");
  return place.view === "runs" || (onlyReads && !place.request) ? RunsPage : InboxPage;
}

// A page has a `view`, `show(place, isMove)` and `stop()`. After a move it takes the focus.
function route(isMove) {
  const place = Object.fromEntries(new URLSearchParams(location.search)), Page = pageFor(place);
  if (!(page instanceof Page) || Page === RunPage) {
    page?.stop();
    page = new Page(me);
    fill(main, [page.view]);
    drawHeader(Page === InboxPage ? "Inbox" : "Runs");
    scrollTo(0, 0);
  }
  page.show(place, isMove);
}

const icon = () => withAttributes(element("img", "icon"), { src: "pages/console/icon.svg", alt: "" });

function drawHeader(current) {
  const tab = (name, place, action) => me.may.includes(action)
    && withAttributes(link(place, "", name), name === current ? { "aria-current": "page" } : {});
  const leave = async () => {
    try {
      await ask("sign-out", {}, {});
      location.assign("./");
    } catch (error) {
      document.querySelector("#trouble").textContent = `You are still signed in: ${error.message}`;
    }
  };
  fill(header, [
    icon(),
    withAttributes(element("nav", "", tab("Inbox", {}, "decide"), tab("Runs", { view: "runs" }, "read")), { "aria-label": "Console" }),
    element("span", "who", text(me.id), me.roles.length > 0 && text(me.roles.join(", "), "soft")),
    me.by_token && button("Sign out", leave, "quiet"),
  ]);
}

function signIn(words = "Enter the access token that you were given.") {
  page?.stop();
  me = page = undefined;
  document.title = "Sign in";
  const problem = withAttributes(problemLine(), { id: "token-problem" });
  const token = withAttributes(element("input"), {
    id: "token", type: "password", autocomplete: "current-password", "aria-describedby": problem.id,
  });
  const send = async () => {
    try {
      await ask("sign-in", {}, { token: token.value });
      await start("You were recognised, but the browser did not keep the cookie. Allow cookies for this site.");
    } catch (error) {
      problem.textContent = capital(error.message);
      token.ariaInvalid = true;
      token.select();
    }
  };
  fill(header, []);
  fill(main, [form("sign-in card", send, icon(), heading(1, "Sign in"), element("p", "soft", words),
    element("div", "field", withAttributes(element("label", "name", "Access token"), { for: token.id }), token, problem),
    submit("Sign in"),
    element("p", "hint", "If your organisation signs you in, do that first and ",
      withAttributes(element("a", "", "load this page again"), { href: location.href }), "."))]);
  token.focus();
}

async function start(ifStranger) {
  try {
    me = await ask("me");
  } catch (error) {
    if (error.status === 401) signIn(ifStranger);
    else fill(main, [blank("The console cannot start", capital(error.message))]);
    return;
  }
  route(Boolean(ifStranger));
}

addEventListener("popstate", () => me && route(true));
addEventListener("signed-out", () => signIn("Your session has ended. Sign in to go on."));
start();
