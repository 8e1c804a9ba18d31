// What each page of a signed-in member does: its forms, the service worker, and messages that still wait.

import "./forms.js";
import { flush } from "./outbox.js";

export const account = document.body.dataset.account;

// Without HTTPS there is no service worker, and the app works only online.
navigator.serviceWorker?.register("/app/worker.js", { type: "module" });
addEventListener("online", () => flush(account));
flush(account);
