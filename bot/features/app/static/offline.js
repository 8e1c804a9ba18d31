// The service worker. It keeps the static files and the empty chat page, and never anything that was said.

import { flush } from "./outbox.js";

const CHAT = "/app/";
const GATEWAY_ERRORS = [502, 503, 504];
const PATIENCE_MS = 4000;

export function serve(version, files) {
  const name = `mynah-${version}`;
  let isAway = false;

  async function keepChat(response) {
    const cache = await caches.open(name);
    if (response.ok) await cache.put(CHAT, response);
    if (response.status === 401) await cache.delete(CHAT);
  }

  async function install() {
    await (await caches.open(name)).addAll(files);
    await keepChat(await fetch(CHAT));
    await skipWaiting();
  }

  async function activate() {
    for (const old of await caches.keys()) if (old !== name) await caches.delete(old);
    await clients.claim();
  }

  // The server's answer comes first, so that a page never runs with the scripts of an older version.
  // Away from home a request may hang and not fail, so the chat waits only so long, and its files not at all.
  async function answer(event, path) {
    const isFile = files.includes(path);
    const kept = await caches.match(path);
    if (kept && isFile && isAway) return kept;
    const fetching = fetch(event.request).catch(() => null);
    const giveUp = kept ? [new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))] : [];
    const response = await Promise.race([fetching, ...giveUp]);
    isAway = !response || GATEWAY_ERRORS.includes(response.status);
    if (isAway) return kept ?? (isFile || path === CHAT ? (response ?? Response.error()) : Response.redirect(CHAT));
    if (path === CHAT) event.waitUntil(keepChat(response.clone()));
    return response;
  }

  addEventListener("install", (event) => event.waitUntil(install()));
  addEventListener("activate", (event) => event.waitUntil(activate()));
  addEventListener("fetch", (event) => {
    const path = new URL(event.request.url).pathname;
    const isPage = event.request.destination === "document" && !path.startsWith("/app/chat/files/");
    if (isPage || files.includes(path)) event.respondWith(answer(event, path));
  });
  addEventListener("sync", (event) => {
    event.waitUntil(flush().then((done) => done || Promise.reject(new Error("some messages still wait"))));
  });
}
