// Showing screens from their templates. Values only ever become text, never markup.
//
//   data-text="name"   holds that value        data-if="name", data-if="!name"   is there only if so
//   data-list="name"   repeats for each item   data-do="name"   a button or form that runs that action

import { app } from "./app.js";

const element = (id) => document.getElementById(id);
const message = element("message");
let busy = false;
let liveRegionTimer;

/** Replaces the screen, and moves the focus to its heading so that a screen reader starts there. */
export function show(name, values = {}, actions = {}) {
  const { service, application } = app.context ?? {};
  const screen = element("screen");
  screen.replaceChildren(render(name, { service, application: application?.name, ...values }, actions));
  screen.dataset.name = name;
  announce("");
  const heading = screen.querySelector("h1");
  placeMessage(heading);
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
  if (source) placeMessage(source);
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
  for (const button of document.querySelectorAll("[data-do]:not(form), form button"))
    button.ariaDisabled = busy || null;
}

/** A message stands in the card that it concerns, where someone who has zoomed in is already looking. */
function placeMessage(near) {
  const card = near.closest(".card");
  (card.querySelector(".messages") ?? card).append(message);
}

export const announce = (text, { working = false } = {}) => say("status", text, working ? "working" : "");
export const warn = (text) =>
  say("problem", text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : "."), "problem");

/** Screen readers hear it from live regions that never move, after a pause so that a repeat is noticed too. */
function say(region, text, className) {
  Object.assign(message, { textContent: text, className, hidden: !text });
  message.scrollIntoView({ block: "nearest" });
  element("status").textContent = element("problem").textContent = "";
  clearTimeout(liveRegionTimer);
  liveRegionTimer = setTimeout(() => (element(region).textContent = text), 100);
}

export function download(name, contents) {
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(new Blob([contents])),
    download: name,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export const formatDate = (time) => new Date(time * 1000).toLocaleDateString(undefined, { dateStyle: "long" });
export const formatDateTime = (time) =>
  new Date(time * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const formatList = (words) => new Intl.ListFormat("en-GB").format(words);

export function describeFactors(factors) {
  return `We checked your ${formatList(factors)}.${factors.includes("voice") ? "" : " No voice was checked."}`;
}
