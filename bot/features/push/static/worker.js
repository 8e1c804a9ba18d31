// In the service worker: shows each push, and opens the chat when one is tapped.

import { renew } from "./subscribing.js";

const CHAT = "/app/";

async function openChat() {
  const windows = await clients.matchAll({ type: "window" });
  const chat = windows.find((one) => new URL(one.url).pathname === CHAT);
  await (chat ? chat.focus() : clients.openWindow(CHAT));
}

async function resubscribe() {
  const response = await fetch("/app/push");
  const state = response.ok && (await response.json());
  if (state.on) await renew(registration.pushManager, state.key);
}

addEventListener("push", (event) => {
  const { text, tag } = event.data.json();
  event.waitUntil(registration.showNotification("Mynah", { body: text, tag, icon: "/app/static/app/icon-192.png" }));
});
addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(openChat());
});
addEventListener("pushsubscriptionchange", (event) => event.waitUntil(resubscribe()));
