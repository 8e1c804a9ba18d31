// Each message is stored on the device before it is sent, and keeps its key until the server has it.
// So it survives a closed tab, and sending it twice does no harm. Pages and the service worker share this.

const changes = new BroadcastChannel("mynah-outbox");
const listeners = [];
let flushing = Promise.resolve();

function finished(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });
}

async function stored(action) {
  const opening = indexedDB.open("mynah");
  opening.onupgradeneeded = () => opening.result.createObjectStore("unsent", { keyPath: "id", autoIncrement: true });
  const database = await finished(opening);
  const transaction = database.transaction("unsent", "readwrite");
  const request = action(transaction.objectStore("unsent"));
  await finished(transaction).finally(() => database.close());
  return request.result;
}

async function change(action) {
  await stored(action);
  changes.postMessage("");
  for (const listener of listeners) listener();
}

export function onChange(listener) {
  listeners.push(listener);
  changes.addEventListener("message", listener);
}

// Oldest first. Without an account, those of everyone who has used this device.
export async function unsent(account) {
  const all = await stored((messages) => messages.getAll());
  return all.filter((message) => !account || message.account === account);
}

export async function add(account, text, files = [], pressed = "") {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const key = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  // A file that was picked is only a pointer, which may lead nowhere by the time it is sent.
  const copies = await Promise.all(files.map(async (file) => new File([await file.arrayBuffer()], file.name, file)));
  await change((messages) => messages.add({ account, key, text, pressed, files: copies }));
}

export function remove(message) {
  return change((messages) => messages.delete(message.id));
}

// Resolves to whether all have gone. One that is refused stays, with the reason, until its writer takes it back.
export function flush(account) {
  flushing = flushing.then(() => sendAll(account)).catch(() => false);
  return flushing;
}

async function sendAll(account) {
  for (const message of await unsent(account)) {
    if (message.refusal) continue;
    const body = new FormData();
    for (const name of ["key", "text", "pressed"]) body.append(name, message[name]);
    for (const file of message.files) body.append("file", file);
    const response = await fetch(`/app/chat?account=${message.account}`, { method: "POST", body });
    if (response.ok) await remove(message);
    else if ([400, 413].includes(response.status)) await refuse(message, response);
    else if (response.status !== 409) return false; // that one waits for its own writer
  }
  return true;
}

async function refuse(message, response) {
  const answer = await response.json().catch(() => ({})); // a proxy's refusal is not JSON
  const refusal = answer.error?.message ?? answer.error ?? `HTTP ${response.status}`;
  await change((messages) => messages.put({ ...message, refusal }));
}
