// The web chat. Every piece of HTML here was rendered, and escaped, by the server.

import { follow } from "/static/connection.js";
import { post } from "/static/forms.js";

const [scroller, posts, preview, waiting, composer, stop] = "scroller posts preview waiting composer stop"
  .split(" ")
  .map((id) => document.getElementById(id));
const field = composer.elements.text;
const isLive = "live" in posts.dataset; // and not a page of earlier messages
let unconfirmed = {};

function keepingUp(handle) {
  return (data) => {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
    handle(data);
    if (atEnd) scroller.scrollTop = scroller.scrollHeight;
  };
}

function shown(id) {
  return posts.querySelector(`[data-id="${id}"]`);
}

// One that has not changed is left alone, with its selection and focus.
function show({ id, html }) {
  const fresh = document.createRange().createContextualFragment(html).firstElementChild;
  const old = shown(id);
  if (!old) posts.append(fresh);
  else if (!old.isEqualNode(fresh)) old.replaceWith(fresh);
  return !old;
}

function showPreview({ html = "", busy = false, waiting: reason = "" }) {
  preview.innerHTML = html;
  preview.hidden = stop.hidden = !busy;
  waiting.textContent = reason;
}

const handlers = {
  history: keepingUp((page) => {
    const kept = new Set(page.posts.map(({ id }) => shown(id)));
    for (const post of [...posts.children]) if (!kept.has(post)) post.remove();
    page.posts.forEach(show);
  }),
  post: keepingUp((data) => {
    if (show(data) && !shown(data.id).matches(".own")) preview.hidden = true;
  }),
  removed: ({ id }) => shown(id)?.remove(),
  preview: keepingUp(showPreview),
  "signed-out"() {
    posts.replaceChildren();
    showPreview({});
  },
};

function setDraft(text) {
  field.value = text;
  sessionStorage.setItem("draft", text);
}

function newKey() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// A message whose answer was lost keeps its key, so that sending it again does not repeat it.
async function say(text, pressed = "") {
  const message = unconfirmed.text === text ? unconfirmed : { text, pressed, key: newKey() };
  unconfirmed = {};
  if (!pressed) scroller.scrollTop = scroller.scrollHeight;
  const answer = await post("/chat", message);
  if (!answer) unconfirmed = message;
  else if (!isLive) location.assign("/chat");
  return answer;
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = field.value;
  if (!text.trim()) return;
  setDraft("");
  if (!(await say(text))) setDraft(text + field.value);
});

field.addEventListener("input", () => sessionStorage.setItem("draft", field.value));

field.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});

// All of a message's buttons rest for a moment, so that a double click is one press.
document.addEventListener("click", async ({ target }) => {
  if (!target.dataset?.say) return;
  const message = target.closest(".post");
  const resting = message?.querySelectorAll("button") ?? [target];
  for (const button of resting) button.disabled = true;
  await say(target.dataset.say, message?.dataset.key);
  setTimeout(() => resting.forEach((button) => (button.disabled = false)), 500);
});

field.value ||= sessionStorage.getItem("draft") ?? "";
scroller.scrollTop = scroller.scrollHeight;
if (isLive) follow(() => `/chat/events?first=${posts.firstElementChild?.dataset.id ?? 0}`, handlers);
