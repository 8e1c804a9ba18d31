// Writing a message: its draft, its files, the commands that match, and those that are not sent yet.

import { say } from "./chat.js";
import { tell } from "./forms.js";
import { account } from "./frame.js";
import * as outbox from "./outbox.js";

const DRAFT = `mynah-draft-${account}`;
const element = (id) => document.getElementById(id);
const [composer, picker, chosen, commands] = ["composer", "files", "chosen", "commands"].map(element);
const field = composer.elements.text;
let files = [];

function write(text) {
  field.value = text;
  field.dispatchEvent(new Event("input"));
}

function choose(wanted) {
  const { mostFiles, mostMb, tooMuch } = composer.dataset;
  const size = wanted.reduce((sum, file) => sum + file.size, 0);
  if (wanted.length > mostFiles || size > mostMb * 2 ** 20) return tell(tooMuch, true);
  files = wanted;
  chosen.replaceChildren(...files.map(chip));
}

function chip(file) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: file.name });
  button.ariaLabel = `${chosen.dataset.remove}: ${file.name}`;
  button.onclick = () => {
    choose(files.filter((other) => other !== file));
    field.focus();
  };
  return button;
}

function unsentPost(message) {
  const post = element("unsent-post").content.firstElementChild.cloneNode(true);
  const [text, state, edit] = post.children;
  text.textContent = [...message.files.map((file) => file.name), message.text].join("\n").trim();
  state.textContent = message.refusal ?? state.dataset.waiting;
  post.classList.toggle("failed", Boolean(message.refusal));
  edit.hidden = !message.refusal;
  edit.onclick = async () => {
    write(`${message.text}\n${field.value}`.trim());
    choose([...message.files, ...files]);
    await outbox.remove(message);
    field.focus();
  };
  return post;
}

async function showUnsent() {
  const isShown = ({ key }) => element("posts").querySelector(`[data-key*="${key}"]`);
  const waiting = await outbox.unsent(account);
  const typed = waiting.filter((message) => message.refusal || !(message.pressed || isShown(message)));
  element("unsent").replaceChildren(...typed.map(unsentPost));
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  const [text, attached] = [field.value, files];
  if (!text.trim() && !attached.length) return;
  tell("");
  write("");
  choose([]);
  try {
    await say(text, attached);
  } catch (error) {
    write(text + field.value);
    choose(attached);
    tell(error.message, true);
  }
});

field.addEventListener("input", () => {
  localStorage.setItem(DRAFT, field.value);
  const typed = /^\/\S*$/.test(field.value) ? field.value.toLowerCase() : null;
  for (const command of commands.children) command.hidden = !(typed && command.value.startsWith(typed));
  commands.hidden = !commands.querySelector("button:not([hidden])");
});

// On a touch screen, Enter makes a new line.
field.addEventListener("keydown", (event) => {
  if (event.key === "Escape") commands.hidden = true;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  composer.requestSubmit();
});

commands.addEventListener("click", ({ target }) => {
  const command = target.closest("button");
  if (command) write(`${command.value} `);
  field.focus();
});

element("attach").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  choose([...files, ...picker.files]);
  picker.value = "";
});
field.addEventListener("paste", ({ clipboardData }) => choose([...files, ...clipboardData.files]));
document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  choose([...files, ...event.dataTransfer.files]);
});

field.value ||= localStorage.getItem(DRAFT) ?? "";
if (matchMedia("(pointer: fine)").matches) field.focus();
outbox.onChange(showUnsent);
document.addEventListener("mynah:post", ({ detail }) => detail.isNew && showUnsent());
showUnsent();
