// Turns this device's notifications on and off, and tells Mynah which posts need none.

import { post, tell } from "/app/static/app/forms.js";
import { request } from "/app/static/connection.js";
import { renew, subscribe } from "./subscribing.js";

const PRESENT_MS = 120_000; // a chat that nobody has touched for longer may have no reader
const manager = async () => (await navigator.serviceWorker.ready).pushManager;
let state = ""; // "unsupported", "denied", "off" or "on"
let key;

function show(next = state) {
  state = next;
  for (const part of document.querySelectorAll("[data-push-state]")) part.hidden = part.dataset.pushState !== state;
  document.getElementById("push-bell")?.toggleAttribute("hidden", state !== "off");
}

async function start() {
  if (!(navigator.serviceWorker && window.PushManager && window.Notification)) return show("unsupported");
  if (Notification.permission === "denied") return show("denied");
  const response = await request("/app/push");
  if (!response?.ok) return;
  const known = await response.json();
  key = known.key;
  show(known.on && Notification.permission === "granted" ? "on" : "off");
  if (state === "on") await renew(await manager(), key).catch(() => show("off"));
}

async function turnOn(button) {
  const permission = await Notification.requestPermission();
  if (permission === "denied") show("denied");
  const fields = permission === "granted" && (await subscribe(await manager(), key).catch(() => null));
  if (!fields) return tell(button.dataset.failed, true);
  return post("/app/push/on", fields);
}

async function turnOff() {
  const answer = await post("/app/push/off");
  if (answer) await (await (await manager()).getSubscription())?.unsubscribe();
  return answer;
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-push]");
  if (!button || button.ariaDisabled) return;
  button.ariaDisabled = "true";
  const answer = await (button.dataset.push === "on" ? turnOn(button) : turnOff()).finally(() => (button.ariaDisabled = null));
  if (!answer) return;
  show(button.dataset.push);
  tell(answer.notice);
  document.querySelector("[data-push]:not([hidden]), #scroller")?.focus();
});
document.addEventListener("mynah:page", () => show());

let touched = Date.now();
let newest = 0;
let reported = 0;

async function reportSeen() {
  if (newest <= reported || document.hidden || Date.now() - touched > PRESENT_MS) return;
  reported = newest;
  await request("/app/push/seen", { method: "POST", body: new URLSearchParams({ post: newest }) });
  const worker = await navigator.serviceWorker?.getRegistration();
  for (const shown of (await worker?.getNotifications?.()) ?? []) shown.close();
}

for (const name of ["pointerdown", "keydown", "visibilitychange"]) {
  document.addEventListener(name, () => {
    touched = Date.now();
    reportSeen();
  });
}
document.addEventListener("mynah:post", ({ detail }) => {
  if (detail.element.matches(".own")) return;
  newest = Math.max(newest, detail.id);
  queueMicrotask(reportSeen); // once for a whole page of history
});

start();
