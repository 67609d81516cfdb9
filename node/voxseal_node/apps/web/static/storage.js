// What this browser keeps, encrypted under a key that scripts can use and cannot export.

import { Problem } from "./problems.js";

const KEY = "device key";

const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("voxseal", 1);
opening.onupgradeneeded = () => opening.result.createObjectStore("items");
const database = finished(opening);

/** Resolves once the change is on disk: a key must be safe before anything is enrolled under it. */
async function transact(mode, work) {
  const transaction = (await database).transaction("items", mode, { durability: "strict" });
  const request = work(transaction.objectStore("items"));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () =>
      reject(new Problem("This browser would not store your key. Allow site data, and try again."));
  });
}

/** Read each time, since another tab may have made it or removed it. */
export async function deviceKey() {
  const fresh = await crypto.subtle.generateKey({ name: "AES-GCM", length: 256 }, false, ["encrypt", "decrypt"]);
  const kept = await transact("readwrite", (items) => {
    const request = items.get(KEY);
    request.onsuccess = () => request.result ?? items.put({ key: fresh }, KEY);
    return request;
  });
  return kept?.key ?? fresh;
}

export const storage = {
  async getItem(name) {
    const item = await transact("readonly", (items) => items.get(name));
    if (!item) return null;
    return new TextDecoder().decode(
      await crypto.subtle.decrypt({ name: "AES-GCM", iv: item.iv }, item.key, item.sealed),
    );
  },

  async setItem(name, text) {
    const key = await crypto.subtle.generateKey({ name: "AES-GCM", length: 256 }, false, ["encrypt", "decrypt"]);
    const iv = crypto.getRandomValues(new Uint8Array(12));
    const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, new TextEncoder().encode(text));
    await transact("readwrite", (items) => items.put({ key, iv, sealed }, name));
  },

  clear: () => transact("readwrite", (items) => items.clear()),
};
