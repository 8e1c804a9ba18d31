// Forms post in the background, so that a refusal leaves what was typed where it is.

import { isSignedOut, request } from "/static/connection.js";

const notice = document.getElementById("notice");
let fading;

export function tell(text, isProblem = false) {
  notice.textContent = text;
  notice.className = isProblem ? "problem" : "";
  notice.hidden = false;
  clearTimeout(fading);
  fading = setTimeout(() => (notice.hidden = true), isProblem ? 12000 : 4000);
}

// Resolves to the server's answer, or shows why there is none and resolves to null.
export async function post(url, fields) {
  const response = await request(url, { method: "POST", body: new URLSearchParams(fields) });
  if (!response) return null;
  const answer = await response.json().catch(() => ({ error: "Something went wrong; the log has the details." }));
  if (response.ok) return answer;
  tell(answer.error.message ?? answer.error, true);
  return null;
}

// The one way to confirm a change: the question is on the form, or on the option that was chosen in it.
function isConfirmed(form) {
  const question = (form.querySelector("option[data-confirm]:checked") ?? form).dataset.confirm;
  return !question || confirm(question);
}

async function send(form, button) {
  form.inert = true;
  // Not `form.action`, which a field of that name would hide.
  const answer = await post(form.getAttribute("action"), new FormData(form, button));
  form.inert = Boolean(answer);
  return answer;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.inert) return;
  const answer = isConfirmed(form) && (await send(form, event.submitter));
  if (!answer) {
    if (form.matches(".choice")) form.reset(); // a list must not show what was not saved
    return;
  }
  if (answer.location === "/sign-in") sessionStorage.clear();
  sessionStorage.setItem("notice", answer.notice);
  if (answer.location) location.assign(answer.location);
  else location.reload();
});

document.addEventListener("change", (event) => {
  if ("submits" in event.target.dataset) event.target.form.requestSubmit();
});

notice.addEventListener("click", () => (notice.hidden = true));
if (sessionStorage.getItem("notice")) tell(sessionStorage.getItem("notice"));
sessionStorage.removeItem("notice");

document.getElementById("menu")?.addEventListener("click", ({ currentTarget: menu }) => {
  menu.setAttribute("aria-expanded", menu.getAttribute("aria-expanded") !== "true");
});

// The code comes after "#", which is neither sent with the request nor seen by a link preview.
function signIn() {
  const form = document.getElementById("sign-in");
  if (!form || !location.hash.startsWith("#mynah_")) return;
  form.elements.code.value = location.hash;
  history.replaceState(null, "", location.pathname);
  form.requestSubmit();
}
addEventListener("hashchange", signIn);
signIn();

// Each element of the answer gives its content to the one that has the same id.
async function refresh(url) {
  if (document.hidden || isSignedOut()) return;
  const response = await request(url + location.search);
  if (!response?.ok) return;
  for (const fresh of new DOMParser().parseFromString(await response.text(), "text/html").body.children) {
    const part = document.getElementById(fresh.id);
    // A row must not be replaced under a finger that is about to press Stop.
    if (!part.querySelector("button:hover, button:active, :focus-visible")) part.innerHTML = fresh.innerHTML;
  }
}

for (const { dataset } of document.querySelectorAll("[data-refresh]")) {
  setInterval(() => refresh(dataset.refresh), 1000 * dataset.seconds);
}
