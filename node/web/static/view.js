// Showing screens from their templates. Values only ever become text, never markup.
//
//   data-text="name"   holds that value        data-if="name", data-if="!name"   is there only if so
//   data-list="name"   repeats for each item   data-do="name"   a button or form that runs that action

import { app } from "./app.js";

const element = (id) => document.getElementById(id);
const messages = element("messages");
let busy = false;

/** Replaces the screen, and moves the focus to its heading so that a screen reader starts there. */
export function show(name, values = {}, actions = {}) {
  const { service, application } = app.context ?? {};
  const screen = element("screen");
  screen.replaceChildren(render(name, { service, application: application?.name, ...values }, actions));
  screen.dataset.name = name;
  announce("");
  placeMessages(screen.querySelector("h1"));
  const heading = screen.querySelector("h1");
  document.title = [heading.textContent.trim(), service].filter(Boolean).join(" · ");
  heading.tabIndex = -1;
  heading.focus();
  scrollTo(0, 0);
  return screen;
}

export function render(name, values, actions = {}) {
  return fill(element(name).content.cloneNode(true), values, actions);
}

function fill(fragment, values, actions) {
  for (const node of fragment.querySelectorAll("[data-if]")) {
    const name = node.dataset.if;
    if (name.startsWith("!") ? values[name.slice(1)] : !values[name]) node.remove();
  }
  for (const node of fragment.querySelectorAll("[data-text]")) node.textContent = values[node.dataset.text];
  for (const node of fragment.querySelectorAll("[data-value]")) node.value = values[node.dataset.value];
  for (const node of fragment.querySelectorAll("[data-do]")) {
    const isForm = node instanceof HTMLFormElement;
    node.addEventListener(isForm ? "submit" : "click", (event) => {
      event.preventDefault();
      run(() => actions[node.dataset.do](isForm ? new FormData(node) : values), node);
    });
  }
  for (const list of fragment.querySelectorAll("template[data-list]")) {
    list.replaceWith(...values[list.dataset.list].map((item) => fill(list.content.cloneNode(true), item, actions)));
  }
  return fragment;
}

/** Runs one action at a time, and says what went wrong. Buttons stay focusable meanwhile. */
export async function run(action, source) {
  if (busy) return;
  setBusy(true);
  announce("");
  if (source) placeMessages(source);
  try {
    await action();
  } catch (error) {
    warn(error.message);
  } finally {
    setBusy(false);
  }
}

function setBusy(value) {
  busy = value;
  document.body.classList.toggle("busy", busy);
  for (const button of document.querySelectorAll("[data-do]:not(form), form button")) button.ariaDisabled = busy || null;
}

/** Messages stand in the card that they concern, where someone who has zoomed in is already looking. */
function placeMessages(near) {
  const card = near.closest(".card");
  const slot = card.querySelector(".messages") ?? card;
  if (messages.parentNode !== slot) slot.append(messages);
}

export function announce(text, { working = false } = {}) {
  say("status", text).classList.toggle("working", working);
  say("problem", "");
}

export function warn(text) {
  say("status", "");
  say("problem", text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : "."));
}

const pending = new Map();

/** A live region that was moved or emptied a moment ago needs a pause before a change in it is noticed. */
function say(id, text) {
  const region = element(id);
  region.textContent = "";
  clearTimeout(pending.get(id));
  const write = () => {
    region.textContent = text;
    region.scrollIntoView({ block: "nearest" });
  };
  if (text) pending.set(id, setTimeout(write, 100));
  return region;
}

export function download(name, contents) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(new Blob([contents])), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export const day = (time) => new Date(time * 1000).toLocaleDateString(undefined, { dateStyle: "long" });
export const moment = (time) => new Date(time * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const listed = (words) => new Intl.ListFormat("en-GB").format(words);
