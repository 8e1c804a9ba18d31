// Shows the chat and follows it. Every piece of HTML here was rendered, and escaped, by the server.
// Other features listen on `document` for "mynah:post" and "mynah:preview", and may call `say`.

import { follow, request } from "/app/static/connection.js";
import { account } from "./frame.js";
import * as outbox from "./outbox.js";

const RETRY_MS = 5000;
const element = (id) => document.getElementById(id);
const [scroller, posts, preview, earlier] = ["scroller", "posts", "preview", "earlier"].map(element);
const shown = new Map(); // by id, the post's HTML and its element
let atEnd = true;

export async function say(text, files = [], pressed = "") {
  if (!pressed) atEnd = true;
  await outbox.add(account, text, files, pressed);
  send();
}

async function send() {
  if (await outbox.flush(account)) return;
  // Where the browser can, it sends them even after the app is closed.
  const worker = await navigator.serviceWorker?.getRegistration();
  worker?.sync?.register("unsent").catch(() => {});
}

function announce(name, detail) {
  document.dispatchEvent(new CustomEvent(`mynah:${name}`, { detail }));
}

// Adds the post, or brings it up to date. Returns its element if it is new.
function show({ id, html }, isLive = false) {
  const old = shown.get(id);
  if (old?.html === html) return null;
  const template = document.createElement("template");
  template.innerHTML = html;
  const post = template.content.firstElementChild;
  for (const link of post.querySelectorAll(".text a")) link.target = "_blank";
  if (old?.post.contains(document.activeElement)) scroller.focus({ preventScroll: true });
  if (old) old.post.replaceWith(post);
  else posts.insertBefore(post, [...posts.children].find((other) => other.dataset.id > id) ?? null);
  shown.set(id, { html, post });
  announce("post", { id, element: post, isNew: isLive && !old });
  return old ? null : post;
}

function remove({ id }) {
  shown.get(id)?.post.remove();
  shown.delete(id);
}

function tidy() {
  for (const post of posts.children) {
    post.classList.toggle("first-of-day", post.dataset.day !== post.previousElementSibling?.dataset.day);
  }
  element("welcome").hidden = shown.size > 0;
}

earlier.addEventListener("click", async () => {
  const oldest = posts.firstElementChild;
  const response = await request(`/app/chat/earlier?before=${oldest.dataset.id}`);
  if (!response?.ok) return;
  const page = await response.json();
  const top = oldest.offsetTop - scroller.scrollTop;
  atEnd = false;
  for (const post of page.posts) show(post);
  earlier.hidden = !page.more;
  if (earlier.hidden) scroller.focus({ preventScroll: true });
  tidy();
  scroller.scrollTop = oldest.offsetTop - top;
});

// All of a message's buttons rest for a moment, so that a double tap is one press.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-say]");
  if (!button || button.ariaDisabled) return;
  const post = button.closest(".post");
  const resting = post ? post.querySelectorAll("[data-say]") : [button];
  for (const one of resting) one.ariaDisabled = "true";
  await say(button.dataset.say, [], post?.dataset.key);
  await outbox.flush(account);
  setTimeout(() => resting.forEach((one) => (one.ariaDisabled = null)), 700);
});

// The end stays in view as text grows, pictures load and the keyboard opens, unless the reader has scrolled up.
let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const isNearEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
  if (isNearEnd || scroller.scrollTop < lastTop) atEnd = isNearEnd;
  lastTop = scroller.scrollTop;
});
const sizes = new ResizeObserver(() => atEnd && (scroller.scrollTop = scroller.scrollHeight));
for (const part of [scroller, ...scroller.children]) sizes.observe(part);

setInterval(send, RETRY_MS);
follow(() => `/app/chat/events?first=${posts.firstElementChild?.dataset.id ?? 0}`, {
  history(page) {
    const kept = new Set(page.posts.map((post) => post.id));
    for (const id of [...shown.keys()]) if (!kept.has(id)) remove({ id });
    for (const post of page.posts) show(post);
    earlier.hidden = !page.more;
    tidy();
    send();
  },
  post(data) {
    const post = show(data, true);
    tidy();
    if (!post || post.matches(".own")) return;
    preview.hidden = true;
    // A screen reader hears each reply once it is whole, and not the history or the previews.
    const line = document.createElement("p");
    line.textContent = post.innerText;
    element("announcer").replaceChildren(line);
  },
  removed(data) {
    remove(data);
    element("announcer").replaceChildren();
    tidy();
  },
  preview(data) {
    preview.innerHTML = data.html;
    preview.hidden = element("stop").hidden = !data.busy;
    element("waiting").textContent = data.waiting ?? "";
    announce("preview", data);
  },
  "signed-out"() {
    for (const id of [...shown.keys()]) remove({ id });
    element("announcer").replaceChildren();
    preview.hidden = earlier.hidden = element("stop").hidden = true;
  },
});
