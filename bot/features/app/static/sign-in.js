// A link signs in only after a press that names whom. So a preview cannot spend it, and nobody is
// signed in as somebody else unawares.

import { go, post } from "./forms.js";

const form = document.getElementById("sign-in");
const button = form.querySelector("button");

async function readLink() {
  const code = location.hash;
  if (!code) return;
  const answer = await post("/app/sign-in/name", { code });
  if (!answer) return;
  if (answer.location) return go(answer);
  form.elements.code.value = code;
  document.getElementById("pasting").hidden = true;
  button.textContent = button.dataset.as.replace("{name}", () => answer.name);
  button.focus();
}

form.elements.timezone.value = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";
addEventListener("hashchange", readLink);
readLink();
