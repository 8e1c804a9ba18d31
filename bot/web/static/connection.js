// The one way to talk to Mynah, and to show that it is out of reach or has signed this browser out.
// The words are the page's: <div id="connection" data-lost="…" data-signed-out="…">.

const RETRY_MS = 2000;
const GATEWAY_ERRORS = [502, 503, 504]; // a proxy answers for a Mynah that is down
const banner = document.getElementById("connection");

// "lost", "signedOut", or "" while all is well. The page's style can read it from <html data-connection>.
function show(state) {
  if ((document.documentElement.dataset.connection ?? "") === state) return;
  document.documentElement.dataset.connection = state;
  banner.textContent = state ? banner.dataset[state] : "";
  banner.hidden = !state;
}

export function isSignedOut() {
  return document.documentElement.dataset.connection === "signedOut";
}

// Resolves to the response, or to null once the banner says why there is none.
export async function request(url, options) {
  const response = await fetch(url, options).catch(() => null);
  const isLost = !response || GATEWAY_ERRORS.includes(response.status);
  const state = isLost ? "lost" : response.status === 401 ? "signedOut" : "";
  show(state);
  return state ? null : response;
}

// Passes each server-sent event's data to the handler of its name. `url()` is asked at each reconnection.
export function follow(url, handlers) {
  let events, retry;

  function close() {
    clearTimeout(retry);
    events?.close();
  }

  // An EventSource does not tell why it failed, so a plain request asks.
  async function diagnose() {
    close();
    const asking = new AbortController();
    await request(url(), { signal: asking.signal });
    asking.abort();
    clearTimeout(retry);
    if (!isSignedOut()) retry = setTimeout(open, RETRY_MS);
  }

  // A hidden tab lets go of its connection, of which a browser has only six.
  function open() {
    close();
    if (document.hidden) return;
    events = new EventSource(url());
    events.addEventListener("open", () => show(""));
    events.addEventListener("error", diagnose);
    events.addEventListener("signed-out", () => {
      close();
      show("signedOut");
    });
    for (const [name, handle] of Object.entries(handlers)) {
      events.addEventListener(name, (event) => handle(JSON.parse(event.data)));
    }
  }

  document.addEventListener("visibilitychange", open);
  open();
}
