// The web chat. Every piece of HTML here was rendered, and escaped, by the server.

import { post } from "/static/forms.js";

const [scroller, posts, preview, composer, stop] = ["scroller", "posts", "preview", "composer", "stop"].map((id) =>
  document.getElementById(id),
);
const field = composer.elements.text;
let unconfirmed = {};
let events;

function keepingUp(change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

// A hidden tab lets go of its connection, of which a browser has only six.
function listen() {
  events?.close();
  if (document.hidden) return;
  const buttons = Array.from(posts.querySelectorAll(".post:has(.buttons)"), (post) => post.dataset.id);
  events = new EventSource(`/chat/events?after=${posts.dataset.after}&buttons=${buttons.slice(-60)}`);
  events.addEventListener("post", (event) => {
    const { id, html } = JSON.parse(event.data);
    const shown = posts.querySelector(`[data-id="${id}"]`);
    if (shown) return keepingUp(() => (shown.outerHTML = html));
    posts.dataset.after = id;
    keepingUp(() => {
      posts.insertAdjacentHTML("beforeend", html);
      preview.hidden = true;
    });
  });
  events.addEventListener("preview", (event) => {
    const { html, busy } = JSON.parse(event.data);
    keepingUp(() => {
      preview.innerHTML = html;
      preview.hidden = stop.hidden = !busy;
    });
  });
  events.addEventListener("error", () => {
    events.close();
    setTimeout(listen, 2000);
  });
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
  return answer;
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = field.value;
  if (!text.trim()) return;
  field.value = "";
  if (!(await say(text))) field.value = text + field.value;
});

field.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});

// A button rests for a moment, so that a double click is one press.
document.addEventListener("click", async ({ target }) => {
  if (!target.dataset?.say) return;
  target.disabled = true;
  await say(target.dataset.say, target.closest(".post")?.dataset.key);
  setTimeout(() => (target.disabled = false), 500);
});

document.addEventListener("visibilitychange", listen);
scroller.scrollTop = scroller.scrollHeight;
listen();
