// Every page works without this script. It keeps pages live, and sends forms so that no failure loses what was typed.

const main = document.getElementById("main");

// Pages

const relative = new Intl.RelativeTimeFormat("en", { numeric: "always" });
const units = [["year", 31536000], ["day", 86400], ["hour", 3600], ["minute", 60]];

function sinceOrUntil(moment) {
  const seconds = (moment - Date.now()) / 1000;
  const [unit, length] = units.find(([name, size]) => Math.abs(seconds) >= (name === "minute" ? 1 : 2) * size) ?? [];
  return unit ? relative.format(Math.round(seconds / length), unit) : seconds > 30 ? "within a minute" : "just now";
}

// prepare does to a page what its server cannot.
function prepare(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title ||= time.textContent;
    const words = sinceOrUntil(new Date(time.dateTime));
    if (time.textContent !== words) time.textContent = words;
  }
  for (const cell of root.querySelectorAll("td:not(.row-actions)")) {
    cell.dataset.column = cell.closest("table").tHead.rows[0].cells[cell.cellIndex].textContent;
    cell.classList.toggle("blank", !cell.textContent.trim());
  }
  return root;
}

const parse = (html) => prepare(new DOMParser().parseFromString(html, "text/html"));
const keyOf = (node) => node.getAttribute?.("id");
const isControl = (node) => node.matches("input, select, textarea");

// morph makes an element like another, and keeps each node that both have. takesValue says which controls may change.
function morph(node, wanted, takesValue) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  const { value, checked } = wanted;
  if (isControl(node) && !takesValue(node)) return;
  // The reader opens and closes details, and keepPlace sets styles.
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const text = wanted.getAttribute(name);
    if (name === "open" || name === "style" || text === node.getAttribute(name)) continue;
    if (text === null) node.removeAttribute(name);
    else node.setAttribute(name, text);
  }
  morphChildren(node, wanted, takesValue);
  if (isControl(node)) {
    if (node.value !== value) node.value = value;
    node.checked = checked;
  }
}

function morphChildren(parent, wanted, takesValue) {
  const keys = new Set([...wanted.childNodes].map(keyOf));
  for (const child of [...parent.childNodes]) {
    if (keyOf(child) && !keys.has(keyOf(child))) child.remove();
  }
  const keyed = new Map([...parent.childNodes].filter(keyOf).map((child) => [keyOf(child), child]));
  let next = parent.firstChild;
  for (const child of [...wanted.childNodes]) {
    const match = keyOf(child) ? keyed.get(keyOf(child)) : next && !keyOf(next) && next;
    keyed.delete(keyOf(child));
    if (!match || match.nodeName !== child.nodeName) {
      parent.insertBefore(child, next);
      continue;
    }
    while (next !== match && next && !keyOf(next)) next = drop(next);
    if (match === next) next = next.nextSibling;
    else parent.insertBefore(match, next);
    morph(match, child, takesValue);
  }
  while (next) next = drop(next);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

// keepPlace makes a change, and leaves where it was what the reader points at, or has focused, or sees first.
function keepPlace(change) {
  const focused = document.activeElement;
  const inView = (element) => {
    const { top, height } = element.getBoundingClientRect();
    return height > 0 && top >= 0 && top < innerHeight;
  };
  const pointed = [...main.querySelectorAll(":hover")].reverse();
  const anchors = [...pointed.slice(0, 4), main.contains(focused) && focused !== main && focused, ...main.querySelectorAll("[id]")]
    .filter((element) => element && inView(element))
    .slice(0, 20)
    .map((element) => [element, element.getBoundingClientRect().top]);
  change();
  const [anchor, top] = anchors.find(([element]) => element.isConnected) ?? [];
  const moved = () => Math.round(anchor.getBoundingClientRect().top - top);
  if (anchor && moved()) {
    // Where the page cannot scroll that far, it gets the room.
    const padding = parseFloat(getComputedStyle(main).paddingTop);
    if (scrollY + moved() < 0) main.style.paddingTop = `${padding - scrollY - moved()}px`;
    main.style.minHeight = `${scrollY + moved() + innerHeight}px`;
    scrollBy(0, moved());
  }
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

// Live updates

const { livePart, liveFrom } = document.body.dataset;
const silence = 15000;
let stream, timer, held, heardAt = new Date();

function signInLink() {
  const link = Object.assign(document.createElement("a"), { href: "/sign-in", target: "_blank", textContent: "Sign in again in a new tab" });
  return [link, ", and then go on here."];
}

// say changes the status only when it differs, since a screen reader speaks each change.
function say(tone, ...words) {
  const status = document.getElementById("live");
  const text = words.map((word) => word.textContent ?? word).join("");
  if (status.textContent === text) return;
  status.className = tone;
  status.replaceChildren(...words);
}

const notLive = (...why) => say("warning", `Not live since ${heardAt.toLocaleTimeString([], { timeZoneName: "short" })}. `, ...why);

function reconnectIn(delay, then) {
  clearTimeout(timer);
  timer = setTimeout(() => {
    then?.();
    connect();
  }, delay);
}

function showHeld() {
  const selection = getSelection();
  if (held && !selection.isCollapsed && document.getElementById(livePart).contains(selection.anchorNode)) {
    return say("warning", "Updates wait while you have text selected.");
  }
  const wanted = held && parse(held).getElementById(livePart);
  held = null;
  keepPlace(() => (wanted ? morph(document.getElementById(livePart), wanted, () => false) : prepare(main)));
  say("good", "Live");
}

// A hidden page has no stream, since a browser opens only a few connections to one server.
function connect() {
  stream?.close();
  clearTimeout(timer);
  if (document.hidden) return say("idle", "Catching up");
  const expectMore = () => reconnectIn(silence, () => notLive("Slipway does not answer."));
  const on = (name, handle) => stream.addEventListener(name, (event) => {
    expectMore();
    handle(JSON.parse(event.data));
  });
  let explained = false;
  const heard = (html) => {
    [heardAt, held, explained] = [new Date(), html || held, false];
    showHeld();
  };
  const explain = (...why) => {
    explained = true;
    notLive(...why);
  };
  stream = new EventSource(liveFrom);
  expectMore();
  on("changed", heard);
  on("unchanged", heard);
  on("failed", explain);
  on("signed-out", () => explain("Your sign-in has ended. ", ...signInLink()));
  on("renew", connect);
  on("opened", () => new Date() - heardAt < 3000 && say("good", "Live"));
  on("refused", (why) => {
    stream.close();
    clearTimeout(timer);
    notLive(why);
  });
  stream.onerror = () => {
    stream.close();
    if (!explained) notLive("Slipway does not answer.");
    reconnectIn(3000);
  };
}

if (liveFrom) {
  connect();
  document.addEventListener("visibilitychange", connect);
  addEventListener("pagehide", () => stream?.close());
  addEventListener("pageshow", (event) => event.persisted && connect());
}

// Forms

const actionForm = () => document.getElementById("form");
const valuesOf = (form, submitter) => new URLSearchParams(new FormData(form, submitter));
const draftKey = `draft ${location.pathname}${location.search}`;
// typingIn is a line whose text a preview must not tidy up.
let previewTimer, typingIn, latestRequest = 0, leaving = false;

function complain(...words) {
  document.getElementById("alert")?.remove();
  const alert = Object.assign(document.createElement("p"), { id: "alert", className: "notice bad", role: "alert", tabIndex: -1 });
  alert.append(...words, " What you typed is still here.");
  document.getElementById("buttons").before(alert);
  alert.focus();
}

async function save(response) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = /filename="?([^"]+)/.exec(response.headers.get("Content-Disposition"))[1];
  link.click();
  document.getElementById("alert")?.remove();
}

// post sends a form. With no submitter, it asks only for a preview, and leaves secrets out.
async function post(form, submitter) {
  const request = ++latestRequest;
  const [typed, body] = [String(valuesOf(form)), valuesOf(form, submitter)];
  if (!submitter) {
    body.set("intent", "preview");
    for (const secret of form.querySelectorAll("[data-secret]")) body.delete(secret.name);
  }
  const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { "X-Requested-With": "fetch" } });
  if (response.status === 204) {
    sessionStorage.removeItem(draftKey);
    leaving = true;
    return location.assign(response.headers.get("Location"));
  } else if (response.headers.has("Content-Disposition")) {
    return save(response);
  }
  const page = parse(await response.text());
  const untouched = typed === String(valuesOf(form));
  if (!submitter && (request !== latestRequest || !untouched || !page.getElementById("form"))) return;
  if (response.status === 401) return complain("Your sign-in has ended. ", ...signInLink());
  // After an outage, the plan that was shown is still the one to send.
  if (response.status >= 500 || !page.querySelector("#form, #result")) {
    return complain((page.querySelector("#alert p")?.textContent ?? `The server answered ${response.status}`).replace(/\.?$/, "."));
  }
  page.getElementById("form")?.before(...[...main.querySelectorAll("#draft")].map((notice) => notice.cloneNode(true)));
  const takesValue = (control) => control.matches("[data-always]") ||
    untouched && !control.matches("[data-secret]") && (submitter || control !== typingIn || control !== document.activeElement);
  keepPlace(() => morph(main, page.getElementById("main"), takesValue));
  keepDraft();
  if (submitter) main.querySelector("[data-focus]")?.focus();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form !== actionForm()) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  clearTimeout(previewTimer);
  form.ariaBusy = "true";
  try {
    await post(form, event.submitter ?? form.querySelector("#buttons button"));
  } catch {
    complain("Slipway did not answer, so this may or may not have been done. Try again.");
  }
  if (!leaving) form.ariaBusy = null;
});

// A form that Back shows again needs a new idempotency key, which a preview brings.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted || !actionForm()) return;
  [leaving, drafting, actionForm().ariaBusy] = [false, false, null];
  document.getElementById("key").value = "";
  previewSoon();
});

function previewSoon() {
  clearTimeout(previewTimer);
  previewTimer = setTimeout(() => (actionForm()?.ariaBusy ? previewSoon() : actionForm() && post(actionForm()).catch(() => {})), 300);
}

document.addEventListener("input", ({ target }) => {
  if (!target.form || target.form !== actionForm() || target.matches("[data-quiet]")) return;
  [drafting, typingIn] = [true, target.type === "text" && target];
  keepDraft();
  previewSoon();
});

// A cluster's file outlasts a reload and a look at another page, for as long as the tab does.
let drafting = false;

function keepDraft() {
  try {
    if (drafting && actionForm()?.matches(".editor")) sessionStorage.setItem(draftKey, valuesOf(actionForm()));
  } catch {
    // The file is too large for the browser to keep. It is still in the form.
  }
}

function restoreDraft(form, draft) {
  for (const [name, value] of draft) {
    const control = form.elements.namedItem(name);
    if (control?.type === "checkbox") control.checked = true;
    else if (control && !control.matches("[data-always]")) control.value = value;
  }
  const discard = Object.assign(document.createElement("button"), { type: "button", textContent: "Discard it" });
  discard.onclick = () => {
    drafting = false;
    sessionStorage.removeItem(draftKey);
    location.reload();
  };
  const notice = Object.assign(document.createElement("p"), { id: "draft", className: "notice busy", role: "status" });
  notice.append("This is what you typed earlier, and did not apply. ", discard);
  form.before(notice);
  drafting = true;
  previewSoon();
}

if (actionForm() && sessionStorage.getItem(draftKey)) restoreDraft(actionForm(), new URLSearchParams(sessionStorage.getItem(draftKey)));

// Buttons

document.addEventListener("click", async ({ target }) => {
  if (target.matches(".menu")) {
    target.ariaExpanded = String(target.ariaExpanded === "false");
  } else if (target.matches(".account button")) {
    sessionStorage.clear();
  } else if (target.matches("[data-copy]")) {
    const code = target.previousElementSibling;
    try {
      await navigator.clipboard.writeText(code.textContent);
      target.textContent = "Copied";
    } catch {
      // Browsers let only pages from HTTPS write to the clipboard.
      getSelection().selectAllChildren(code);
      target.textContent = "Selected";
    }
    setTimeout(() => (target.textContent = "Copy"), 2000);
  }
});

prepare(main);
