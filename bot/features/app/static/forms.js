// Forms post in the background, so that a refusal leaves what was typed where it is.

import { isSignedOut, request } from "/app/static/connection.js";

const NOTICE_MS = 6000;
const notice = document.getElementById("notice");
let fading;

// A problem stays until it is tapped, or something else is done. So does a last word at the sign-in page.
export function tell(text, isProblem = false) {
  notice.textContent = text;
  notice.className = isProblem ? "problem" : "";
  clearTimeout(fading);
  if (text && !isProblem && document.body.dataset.account) fading = setTimeout(tell, NOTICE_MS + 30 * text.length, "");
}

// Resolves to the server's answer, or tells why there is none and resolves to null.
export async function post(url, fields = {}) {
  tell("");
  const response = await request(url, { method: "POST", body: new URLSearchParams(fields) });
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  if (response) tell(answer?.error?.message ?? answer?.error ?? notice.dataset.failed, true);
  else if (!isSignedOut()) tell(notice.dataset.unsaved, true);
  return null;
}

export function go(answer) {
  sessionStorage.setItem("mynah-notice", answer.notice);
  location.assign(answer.location);
}

function confirmed(question, verb) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

// Shows the page as it is now. The focus, and what is being typed into a field with an id, stay.
async function refresh() {
  const response = await request(location.href);
  const fresh = response?.ok && new DOMParser().parseFromString(await response.text(), "text/html");
  const page = document.getElementById("page");
  if (!fresh) return;
  const focused = document.activeElement.id;
  for (const field of page.querySelectorAll("input[id]:not([type]), textarea[id]")) {
    const twin = fresh.getElementById(field.id);
    if (twin && field.value !== field.defaultValue) twin.value = field.value;
  }
  for (const open of page.querySelectorAll("details[id][open]")) fresh.getElementById(open.id)?.toggleAttribute("open", true);
  page.replaceChildren(...fresh.getElementById("page").childNodes);
  (document.getElementById(focused) ?? page).focus({ preventScroll: true });
  document.dispatchEvent(new Event("mynah:page"));
}

async function submit(form, button) {
  const { confirm } = form.dataset;
  if (confirm && !(await confirmed(confirm, button.value || button.textContent))) return;
  const answer = await post(form.getAttribute("action"), new FormData(form, button));
  if (!answer) return;
  if (answer.location) return go(answer);
  if (answer.html) {
    const place = document.getElementById(answer.into);
    place.innerHTML = answer.html; // rendered, and escaped, by the server
    for (const link of place.querySelectorAll(".prose a")) link.target = "_blank";
    return place.focus();
  }
  form.reset();
  const folded = form.closest(".adding, .opening");
  folded?.removeAttribute("open");
  folded?.querySelector("summary").focus();
  await refresh();
  tell(answer.notice);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  await submit(form, event.submitter).finally(() => (form.ariaBusy = null));
});

// Others may have changed a list while the app lay in a pocket.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && document.querySelector("#page[data-live]:not(:has(.adding[open], .opening[open]))")) refresh();
});

notice.addEventListener("click", () => tell(""));
tell(sessionStorage.getItem("mynah-notice") ?? "");
sessionStorage.removeItem("mynah-notice");
