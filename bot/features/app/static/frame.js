// What each page of a signed-in member does: its forms, the service worker, and messages that still wait.

import "./forms.js";
import { flush } from "./outbox.js";

export const account = document.body.dataset.account;

// Without HTTPS there is no service worker, and the app works only online.
navigator.serviceWorker?.register("/app/worker.js", { type: "module" });
addEventListener("online", () => flush(account));
flush(account);

// While this page lay aside, the device may have been signed out, or given to somebody else in another tab.
async function checkAccount() {
  if (document.hidden) return;
  const response = await fetch("/app/account").catch(() => null);
  const isAnothers = response?.ok && `${(await response.json()).account}` !== account;
  if (isAnothers || response?.status === 401) location.reload();
}
document.addEventListener("visibilitychange", checkAccount);
