// Talks to the console's routes, and keeps a view up to date by asking again.
//
// Asking is what works through any proxy and on any replica, and each time the server
// checks afresh who is asking.

const SHORTEST_PAUSE_MS = 1500;
const LONGEST_WAIT_MS = 60_000;
let clockAhead = 0;

// Ages and deadlines go by the server's clock, whatever this device's says.
export const now = () => Date.now() / 1000 + clockAhead;

export class Refusal extends Error {
  constructor(status, { error, field, path }) {
    super(error);
    Object.assign(this, { status, field, path });
  }
}

// A File, whose content is at `url`. Only the server's list of files makes one.
export class Attachment {
  constructor(listed, url) {
    Object.assign(this, listed, { url });
  }
}

export function queryOf(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value || value === 0);
  return `?${new URLSearchParams(given)}`;
}

// A whole number keeps its digits, where a float would round it.
export function parseJson(text) {
  return JSON.parse(text, (key, value, context) => {
    const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    return isRounded && context ? JSON.rawJSON(context.source) : value;
  });
}

export async function ask(route, parameters = {}, body) {
  const sent = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  let response, data;
  try {
    const signal = AbortSignal.timeout(LONGEST_WAIT_MS);
    response = await fetch(`api/${route}${queryOf(parameters)}`, { ...sent, signal, redirect: "manual" });
    // A redirect is the host sending a stranger to its own sign-in.
    data = response.type === "opaqueredirect" ? { error: "You are not signed in." } : parseJson(await response.text());
  } catch {
    const error = response ? `The server answered ${response.status}.` : "The server cannot be reached.";
    throw new Refusal(response?.status === 401 ? 401 : 503, { error });
  }
  if (!response.ok) throw new Refusal(response.status || 401, data);
  if (data.now) clockAhead = data.now - Date.now() / 1000;
  for (const file of data.files ?? []) {
    const holder = file.path.slice(0, -1).reduce((inner, step) => inner[step], data);
    const url = `api/${route}-file${queryOf({ id: parameters.id, key: file.key })}`;
    Object.defineProperty(holder, file.path.at(-1), { value: new Attachment(file, url) });
  }
  return data;
}

// Gives what `load` gets to `draw`, again and again, until it is stopped.
export class Poll {
  // `refused(error)` hears of what asking again will not mend, such as a 404.
  constructor(load, draw, refused) {
    Object.assign(this, { load, draw, refused, turn: 0 });
    this.wake = () => document.hidden || this.refresh();
    document.addEventListener("visibilitychange", this.wake);
    queueMicrotask(() => this.refresh());
  }

  // Only the latest answer counts, so a slow one cannot bring back an older state.
  async refresh() {
    if (this.isStopped) return;
    clearTimeout(this.timer);
    const turn = ++this.turn, began = performance.now();
    const [data, error] = await this.load().then((got) => [got], (error) => [null, error]);
    if (turn !== this.turn) return;
    // A slow server is asked less often.
    const pause = Math.max(SHORTEST_PAUSE_MS, Math.min(5 * (performance.now() - began), 15_000));
    this.timer = setTimeout(this.wake, pause);
    const isOut = error?.status >= 500;
    document.querySelector("#trouble").textContent = isOut ? "Out of touch with the server. Trying again…" : "";
    if (!error) this.draw(data);
    else if (error.status === 401) dispatchEvent(new Event("signed-out"));
    else if (!isOut) this.refused(error);
  }

  stop() {
    this.isStopped = true;
    this.turn++;
    clearTimeout(this.timer);
    document.removeEventListener("visibilitychange", this.wake);
  }
}
