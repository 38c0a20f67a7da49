// Sends a log as a raw body, since a form would have to hold a large file whole.
const form = document.getElementById("paste");
const [chooser, status] = ["input[type=file]", "[role=status]"].map((selector) => form.querySelector(selector));
const advice = status.textContent;
let pending;

function problem(...content) {
  const note = Object.assign(document.createElement("p"), { className: "returned sentence", role: "alert" });
  note.append(...content);
  return note;
}

function loginEnded() {
  const link = Object.assign(document.createElement("a"), { href: new URL("login", form.action), target: "_blank" });
  link.textContent = "Log in in another tab";
  return problem("Your login has ended. ", link, ", and then send the log again.");
}

async function send(query, body, signal) {
  const headers = { "X-CSRF-Token": form.elements.csrf.value, "Content-Type": "application/octet-stream" };
  const reply = await fetch(`${form.action}?${query}`, { method: "POST", headers, body, signal });
  return [reply.status, new DOMParser().parseFromString(await reply.text(), "text/html")];
}

async function diagnose(body, name = "") {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const query = new URLSearchParams({ name, at: form.elements.at.value, nodes: form.elements.nodes.value });
  status.textContent = `Reading ${name || "the text"}…`;
  let shown;
  try {
    let [code, page] = await send(query, body, signal);
    if (code === 403) {
      // A new login has a new CSRF token.
      form.elements.csrf.value = page.querySelector("meta[name=csrf]")?.content ?? "";
      [code, page] = await send(query, body, signal);
    }
    if (code === 200) shown = page.getElementById("outcome").childNodes;
    else if (code === 401) shown = [loginEnded()];
    else shown = [problem(page.querySelector(".returned")?.textContent ?? `The server answered ${code}.`)];
  } catch (error) {
    if (signal.aborted) return;
    shown = [problem(`The log could not be sent: ${error.message}. A folder cannot be dropped.`)];
  }
  status.textContent = advice;
  form.querySelector(".returned")?.remove();
  const outcome = document.getElementById("outcome");
  outcome.replaceChildren(...shown);
  outcome.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function take(files) {
  if (files.length === 1) diagnose(files[0], files[0].name);
  else if (files.length > 1) {
    const text = "Drop one file at a time. For a job's many files, run: fabricwatch diagnose FOLDER";
    document.getElementById("outcome").replaceChildren(problem(text));
  }
}

chooser.closest("label").hidden = false;
chooser.addEventListener("change", () => {
  take([...chooser.files]);
  chooser.value = "";
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  diagnose(form.elements.log.value);
});
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") take([...event.dataTransfer.files]);
  });
}
