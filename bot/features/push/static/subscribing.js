// Shared by the page and the service worker.

const bytesOf = (key) => Uint8Array.from(atob(key.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));

// Resolves to the fields for /app/push/on. A subscription for another key, as after a restore, is replaced.
export async function subscribe(manager, key) {
  const applicationServerKey = bytesOf(key);
  const old = await manager.getSubscription();
  if (old && `${new Uint8Array(old.options.applicationServerKey)}` !== `${applicationServerKey}`) await old.unsubscribe();
  const { endpoint, keys } = (await manager.subscribe({ userVisibleOnly: true, applicationServerKey })).toJSON();
  return { endpoint, ...keys };
}

// Browsers replace a subscription when they like, so Mynah is told the current one.
export async function renew(manager, key) {
  await fetch("/app/push/on", { method: "POST", body: new URLSearchParams(await subscribe(manager, key)) });
}
