// Fetches the page again every few seconds, and says so once what it shows is old.
const PAUSE = 10_000;
const STALE_AFTER = 30_000;

const main = document.querySelector("main");
const notice = document.getElementById("stale");
let updated = Date.now();
let fault = "";
let isFetching = false;

function replaceContent(fresh) {
  const controls = () => [...main.querySelectorAll("a, button, input, summary, [tabindex]")];
  const position = controls().indexOf(document.activeElement);
  main.replaceChildren(...fresh.querySelector("main").childNodes);
  controls()[position]?.focus({ preventScroll: true });
  document.title = fresh.title;
  document.querySelector(".simulated-banner")?.remove();
  notice.before(...fresh.querySelectorAll(".simulated-banner"));
}

async function update() {
  if (document.hidden || isFetching) return;
  isFetching = true;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PAUSE) });
    if (!response.ok) {
      fault = response.status === 401 ? "This login has ended." : `The server answers ${response.status}.`;
      return;
    }
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const selection = getSelection();
    if (main.querySelector("details[open]") || (!selection.isCollapsed && main.contains(selection.anchorNode))) {
      fault = "Updates wait while a menu is open or text is selected.";
      return;
    }
    replaceContent(fresh);
    [updated, fault] = [Date.now(), ""];
  } catch {
    fault = "The server does not answer.";
  } finally {
    isFetching = false;
    showAge();
  }
}

function showAge() {
  const isStale = Date.now() - updated > STALE_AFTER;
  const since = new Date(updated).toISOString().slice(0, 19).replace("T", " ");
  const text = isStale ? `Stale: nothing new since ${since} UTC. ${fault}` : "";
  // A screen reader reads the notice out each time that it is set.
  if (notice.textContent !== text) notice.textContent = text;
  document.body.classList.toggle("is-stale", isStale);
}

setInterval(update, PAUSE);
setInterval(showAge, 1000);
document.addEventListener("visibilitychange", update);
