// Fetches a page again every few seconds while it has an element with data-live, and says so once what it shows is old.
const PAUSE = 10_000;
const STALE_AFTER = 30_000;

const main = document.querySelector("main");
const notice = document.getElementById("stale");
let updated = Date.now();
let fault = "";
let isFetching = false;

const isLive = () => Boolean(main.querySelector("[data-live]"));

function isInUse(form) {
  const isTypedIn = form.contains(document.activeElement) && document.activeElement.matches("input, select, textarea");
  return isTypedIn || form.hasAttribute("data-edited") || form.querySelector(".returned");
}

/** The element and its ancestors, from `root` down. */
const lineage = (element, root) => (element === root ? [root] : [...lineage(element.parentElement, root), element]);

/** Maps the fresh page's elements to those that must stay: the forms in use, and what holds them. Null if one has no place. */
function keptElements(fresh) {
  const [kept, path] = [new Map(), (form) => form.getAttribute("action").split("?")[0]];
  for (const form of [...main.querySelectorAll("form")].filter(isInUse)) {
    const twin = [...fresh.querySelectorAll("form")].find((it) => path(it) === path(form));
    const [own, others] = [lineage(form, main), twin ? lineage(twin, fresh) : []];
    if (own.length !== others.length) return null;
    others.forEach((element, depth) => kept.set(element, own[depth]));
  }
  return kept;
}

/** Changes `old` to look like `fresh`. Kept elements are never moved, which would end typing in them. */
function merge(old, fresh, kept) {
  if (old.localName === "form") return;
  old.className = fresh.className;
  const staying = new Set(kept.values());
  [...old.childNodes].filter((child) => !staying.has(child)).forEach((child) => child.remove());
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    if (kept.has(child)) {
      merge(kept.get(child), child, kept);
      next = kept.get(child).nextSibling;
    } else old.insertBefore(child, next);
  }
}

/** Each fold by its title, without counts and without the list after a colon. */
function folds(root) {
  const found = new Map();
  for (const fold of root.querySelectorAll("details")) {
    let title = fold.querySelector("summary").textContent.replace(/[\d,]+|:.*/g, "");
    while (found.has(title)) title += "+";
    found.set(title, fold);
  }
  return found;
}

function replaceContent(fresh, kept) {
  const content = fresh.querySelector("main");
  const controls = () => [...main.querySelectorAll("a, button, input, summary, [tabindex]")];
  const scrollers = () => [...main.querySelectorAll(".bounded, .note, pre")];
  const [focused, before, scrolled] = [document.activeElement, folds(main), scrollers().map((it) => it.scrollTop)];
  const position = controls().indexOf(focused);
  for (const [title, fold] of folds(content)) fold.open = before.get(title)?.open ?? fold.open;
  content.querySelectorAll("noscript").forEach((it) => it.remove());
  content.append(...main.querySelectorAll(":scope > .returned"));
  merge(main, content, kept);
  scrollers().forEach((it, index) => (it.scrollTop = scrolled[index] ?? 0));
  if (document.activeElement !== focused) controls()[position]?.focus({ preventScroll: true });
  document.title = fresh.title;
  for (const banner of document.querySelectorAll(".banner")) banner.remove();
  notice.before(...fresh.querySelectorAll(".banner"));
}

async function update() {
  if (document.hidden || isFetching || !isLive()) return;
  isFetching = true;
  try {
    const response = await fetch(document.body.dataset.address, { signal: AbortSignal.timeout(PAUSE) });
    if (!response.ok) {
      fault = response.status === 401 ? "This login has ended." : `The server answers ${response.status}.`;
      return;
    }
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const selection = getSelection();
    const kept = keptElements(fresh.querySelector("main"));
    if (!kept || (!selection.isCollapsed && main.contains(selection.anchorNode))) {
      fault = kept ? "Updates wait while text is selected." : "Updates wait, since they would remove the form in use.";
      return;
    }
    replaceContent(fresh, kept);
    [updated, fault] = [Date.now(), ""];
  } catch {
    fault = "The server does not answer.";
  } finally {
    isFetching = false;
    showAge();
  }
}

function showAge() {
  const isStale = isLive() && Date.now() - updated > STALE_AFTER;
  const since = new Date(updated).toISOString().slice(0, 19).replace("T", " ");
  const text = isStale ? `Stale: nothing new since ${since} UTC. ${fault}` : "";
  // A screen reader reads the notice out each time that it is set.
  if (notice.textContent !== text) notice.textContent = text;
  document.body.classList.toggle("is-stale", isStale);
}

main.addEventListener("input", ({ target }) => target.form?.toggleAttribute("data-edited", true));
setInterval(update, PAUSE);
setInterval(showAge, 1000);
document.addEventListener("visibilitychange", update);
