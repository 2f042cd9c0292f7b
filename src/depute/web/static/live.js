// Keeps a page current, and posts its forms in place. Without this file, pages and forms still work.
"use strict";

const VISIBLE_MS = 250;
const HIDDEN_MS = 3000;
const PATIENCE_MS = 10000;
const SETTLE_MS = 700;

const byId = (id) => document.getElementById(id);
const keyOf = (node) => (node.nodeType === Node.ELEMENT_NODE ? node.getAttribute("id") : null);

let shown = place();
let settling;
let posting = false;
let posts = 0;

// Makes `old` like `fresh` in place, so that focus, scroll, typed text and open folds stay as they are.
// What is marked data-own belongs to the last post, and only another post changes it.
function morph(old, fresh, posted) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-own") && !posted) return;
  if (old.matches("textarea, input:not([type=hidden])")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh, posted);
}

function morphChildren(parent, fresh, posted) {
  const wanted = new Set([...fresh.children].map(keyOf));
  const keyed = new Map();
  for (const child of [...parent.children].filter(keyOf)) {
    if (wanted.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let cursor = parent.firstChild;
  const dropCursor = () => {
    const next = cursor.nextSibling;
    cursor.remove();
    cursor = next;
  };
  for (const node of [...fresh.childNodes]) {
    const kept = keyed.get(keyOf(node));
    // To move a node would take its focus, so whatever stands before it gives way.
    while (kept && cursor && !keyOf(cursor)) dropCursor();
    const match = kept ?? (cursor && !keyOf(node) && !keyOf(cursor) ? cursor : null);
    if (match?.nodeName !== node.nodeName) {
      parent.insertBefore(node, cursor);
      continue;
    }
    if (match === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(match, cursor);
    morph(match, node, posted);
  }
  while (cursor) dropCursor();
}

function show(html, posted) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const typed = [...byId("page").querySelectorAll("textarea")].filter((field) => field.value.trim());
  document.title = fresh.title;
  const forms = () => [...document.querySelectorAll("form, .gate .edit")].map(keyOf).join();
  const before = forms();
  morph(byId("page"), fresh.getElementById("page"), posted);
  if (forms() !== before) unsettle();
  for (const field of typed) if (!field.isConnected) rescue(field.value);
}

// Another form's button may have just slid under the pointer, so for a moment none of them answers.
function unsettle() {
  clearTimeout(settling);
  byId("page").parentElement.classList.add("settling");
  settling = setTimeout(() => byId("page").parentElement.classList.remove("settling"), SETTLE_MS);
}

// A gate can be answered elsewhere while someone is writing to it.
function rescue(text) {
  const copy = document.createElement("pre");
  copy.textContent = text;
  byId("rescued").append(copy);
  byId("rescued").hidden = false;
}

function connected(yes) {
  byId("lost").hidden = yes;
  document.documentElement.dataset.live = yes ? "yes" : "no";
}

// The address of what is being read. data-place has the query that keeps a view where it is, such as on one attempt.
// With data-follows, the view moves on by itself until the person scrolls down or opens something in it.
function place() {
  const address = new URL(location.href);
  const view = document.querySelector("[data-place]");
  if (view && (!view.hasAttribute("data-follows") || scrollY > 0 || view.querySelector("details[open]"))) {
    for (const [name, value] of new URLSearchParams(view.dataset.place)) {
      if (!address.searchParams.get(name)) address.searchParams.set(name, value);
    }
  }
  return address.href;
}

async function refresh() {
  const before = posts;
  const address = place();
  const response = await fetch(address, {
    headers: address === shown ? { "Depute-Seen": byId("page").dataset.stamp } : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const html = await response.text();
  connected(response.ok);
  if (response.status !== 200 || posting || posts !== before || address !== place()) return;
  show(html, false);
  shown = address;
}

async function watch() {
  let wake = () => {};
  document.addEventListener("visibilitychange", () => wake());
  for (;;) {
    const started = performance.now();
    await refresh().catch(() => connected(false));
    // A page that is slow to make is asked for less often, so that it can't starve the run that it shows.
    const rest = Math.max(document.hidden ? HIDDEN_MS : VISIBLE_MS, Math.min(performance.now() - started, HIDDEN_MS));
    await new Promise((resolve) => setTimeout((wake = resolve), rest));
  }
}

function complain(form, words) {
  const problem = form.querySelector(".problem");
  problem.textContent = words;
  problem.hidden = false;
  problem.focus();
}

async function post(form) {
  const response = await fetch(place(), { method: "POST", body: new URLSearchParams(new FormData(form)) });
  const html = await response.text();
  if (response.ok) {
    form.reset();
    if (new URL(response.url).pathname !== location.pathname) return location.assign(response.url);
    form.closest("details")?.removeAttribute("open");
    show(html, true);
    byId("main").focus();
    byId("formless").scrollIntoView({ block: "nearest" });
  } else if (response.status === 422) {
    show(html, true);
    document.querySelector(".problem:not([hidden])")?.focus();
  } else {
    const said = new DOMParser().parseFromString(html, "text/html").querySelector("main p");
    complain(form, said?.textContent ?? "That failed. The terminal that runs depute ui says why.");
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (posting) return;
  posting = true;
  form.setAttribute("aria-busy", "true");
  await post(form).catch(() => complain(form, "The dashboard did not answer. Is depute ui still running?"));
  form.removeAttribute("aria-busy");
  posting = false;
  posts += 1;
});

document.addEventListener("input", ({ target }) => {
  if (target.name !== "words" || target.form.querySelector("[name=option]:checked")) return;
  const own = target.form.querySelector("[name=option][value='']");
  if (own) own.checked = true;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

watch();
