// Shows a canvas, beside the chat or on its own page, and keeps it current. Nothing that a frame posts is read.

import { isSignedOut, request } from "/app/static/connection.js";

const POLL_MS = 5000; // it may be changed from another chat, or lose words that were forgotten
const TRIAL = "/app/canvas/frame/trial";
const viewer = document.getElementById("canvas");
const part = (name) => document.getElementById(`canvas-${name}`);
let id = viewer?.dataset.id;
let shown = null; // the state that the frame has
let opener;
let keepsScriptsIn = false;

// No content policy stops WebRTC or preconnecting, so a script needs a browser that obeys Connection-Allowlist.
async function obeysAllowlist() {
  const frame = Object.assign(document.createElement("iframe"), { hidden: true, src: TRIAL });
  const reaches = (from) => from.fetch(TRIAL).then(() => true, () => false);
  await new Promise((loaded) => document.body.appendChild(frame).addEventListener("load", loaded));
  const obeys = Boolean(frame.contentDocument) && !(await reaches(frame.contentWindow)) && (await reaches(window));
  frame.remove();
  return obeys;
}

// A new frame each time: that ends the old one's scripts, and adds nothing to the history.
function load(state, withScripts = false) {
  shown = state;
  part("offer").hidden = !state?.scripts || withScripts;
  part("ready").hidden = part("run").hidden = !keepsScriptsIn;
  part("unsafe").hidden = keepsScriptsIn || !isSecureContext;
  part("running").hidden = !withScripts;
  part("gone").hidden = true;
  if (!state) return part("sheet").replaceChildren();
  const frame = document.createElement("iframe");
  frame.setAttribute("sandbox", withScripts ? "allow-scripts allow-forms" : "");
  frame.title = state.title;
  frame.src = `/app/canvas/frame/${id}${withScripts ? `?scripts=${state.version}` : ""}`;
  part("sheet").replaceChildren(frame);
}

async function refresh() {
  if (!id || document.hidden) return;
  const asked = id;
  const response = await request(`/app/canvas/${id}/state`);
  const state = response?.ok ? await response.json() : null;
  if (state?.scripts && isSecureContext && state.version !== shown?.version) keepsScriptsIn ||= await obeysAllowlist();
  const isGone = isSignedOut() || [403, 404].includes(response?.status);
  if (asked !== id || !(state || isGone)) return;
  (part("title") ?? document.querySelector("h1")).textContent = state?.title ?? "";
  if (state?.version !== shown?.version) load(state);
  part("gone").hidden = !isGone || isSignedOut();
}

function open(wanted) {
  if (wanted !== id) {
    load(null);
    part("title").textContent = "";
  }
  id = wanted;
  part("enlarge").href = `/app/canvas/${id}`;
  viewer.hidden = false;
  refresh();
}

function close() {
  id = null;
  load(null);
  viewer.hidden = true;
  (opener?.isConnected ? opener : document.getElementById("scroller")).focus({ preventScroll: true });
}

// Whatever the host: the app may be open under another name than the one that its links have.
const canvasOf = (link) => link.pathname.match(/^\/app\/canvas\/(\d+)$/)?.[1];

function joinChat() {
  part("close").addEventListener("click", close);
  viewer.addEventListener("keydown", ({ key }) => key === "Escape" && close());
  document.getElementById("posts").addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link || !canvasOf(link)) return;
    event.preventDefault();
    open(canvasOf(link));
    opener = link;
    viewer.focus();
  });
  document.addEventListener("mynah:post", ({ detail }) => {
    if (!detail.isNew) return;
    const linked = [...detail.element.querySelectorAll("a")].map(canvasOf).findLast(Boolean);
    if (linked) open(linked);
  });
}

if (viewer) {
  part("insecure").hidden = isSecureContext;
  part("run").addEventListener("click", () => {
    load(shown, true);
    part("stop").focus();
  });
  part("stop").addEventListener("click", () => {
    load(shown);
    part("run").focus();
  });
  if (!id) joinChat();
  document.addEventListener("visibilitychange", refresh);
  setInterval(refresh, POLL_MS);
  refresh();
}
