// Showing screens from their templates. Values only ever become text, never markup.
//
//   data-text="name"   holds that value        data-if="name", data-if="!name"   is there only if so
//   data-list="name"   repeats for each item   data-do="name"   a button or form that runs that action
//   data-copy="name"   a button that copies that value

import { app } from "./app.js";
import { canGoBack, enterScreen } from "./history.js";
import { explain, sentence } from "./problems.js";
import { endVisit, whileHere } from "./visit.js";

/** Like links, these actions work even while another is running. */
const WAYS_OUT = ["cancel", "decline"];
const SLOW_MILLISECONDS = 1000;

const element = (id) => document.getElementById(id);
const message = element("message");
/** The action that is running, and what it last said that it was changing. */
let task = null;
/** What the person has yet to be told about a change that they did not wait for. */
let caveat = "";
let liveRegionTimer, slowTimer;

/** Replaces the screen, and moves the focus to its heading so that a screen reader starts there. */
export function show(name, values = {}, actions = {}) {
  enterScreen(name);
  return draw(name, values, actions);
}

function draw(name, values, actions) {
  clearTimeout(slowTimer);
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
    const [isForm, name] = [node instanceof HTMLFormElement, node.dataset.do];
    const leaves = node.toggleAttribute("data-leaves", Boolean(WAYS_OUT.includes(name) || actions[name]?.leaves));
    node.addEventListener(isForm ? "submit" : "click", (event) => {
      event.preventDefault();
      (leaves ? interrupt : run)(() => actions[name](isForm ? new FormData(node) : values), node);
    });
  }
  for (const node of fragment.querySelectorAll("[data-copy]")) {
    node.type = "button";
    node.addEventListener("click", () => copy(values[node.dataset.copy], node));
  }
  for (const list of fragment.querySelectorAll("template[data-list]")) {
    list.replaceWith(...values[list.dataset.list].map((item) => fill(list.content.cloneNode(true), item, actions)));
  }
  return fragment;
}

/** Runs one action at a time, and says what went wrong. Buttons stay focusable meanwhile. */
export async function run(action, source) {
  if (!task) await start(action, source);
}

/** Leaves the screen at the person's wish, without waiting for the action that is running. */
export function interrupt(open) {
  if (task?.changing) caveat = `You left during “${task.changing}”, so that may or may not go through.`;
  return start(() => leave(open));
}

/** Ends the visit, and has `open` show the next screen. The old one cannot be used again, even if that fails. */
export async function leave(open) {
  const standIn = (values, actions) => {
    draw("opening", { ...values, canGoBack: canGoBack() }, actions);
    element("screen")
      .querySelector(".back")
      ?.addEventListener("click", () => history.back());
  };
  endVisit();
  clearTimeout(slowTimer);
  slowTimer = setTimeout(() => {
    standIn({});
    announce(caveat);
  }, SLOW_MILLISECONDS);
  try {
    await open();
  } catch (error) {
    standIn({ failed: true }, { retry: () => leave(open) });
    throw error;
  } finally {
    clearTimeout(slowTimer);
  }
}

async function start(action, source) {
  const own = setTask({ changing: "" });
  announce("");
  if (source) placeMessage(source);
  let problem = "";
  try {
    await action();
  } catch (error) {
    if (task !== own) return;
    problem = explain(error);
    if (own.changing && error?.kind === "unavailable") problem += " It may have gone through even so.";
  }
  if (task !== own) return;
  setTask(null);
  if (problem || caveat) warn(`${problem} ${caveat}`.trim());
  caveat = "";
}

function setTask(value) {
  task = value;
  document.body.classList.toggle("busy", task !== null);
  for (const button of document.querySelectorAll("[data-do]:not(form), form button")) {
    button.ariaDisabled = (task !== null && !button.matches("[data-leaves], [data-copy]")) || null;
  }
  return task;
}

async function copy(text, button) {
  placeMessage(button);
  try {
    await whileHere(navigator.clipboard.writeText(text));
    say("status", "Copied.", "");
  } catch {
    say("problem", "This browser would not copy it. Select the text beside the button, and copy that.", "problem");
  }
}

/** A message stands in the card that it concerns, where someone who has zoomed in is already looking. */
function placeMessage(near) {
  const card = near.closest(".card");
  (card.querySelector(".messages") ?? card).append(message);
}

/** `working` shows that the page is waiting. Unless that is `harmless`, whoever leaves is told that it may go through. */
export function announce(text, { working = false, harmless = false } = {}) {
  if (task) task.changing = working && !harmless ? text.replace(/…$/, "") : "";
  say("status", text, working ? "working" : "");
}

export const warn = (text) => say("problem", sentence(text), "problem");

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
