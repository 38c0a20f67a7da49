// Sends a log as a raw body, since a form would have to hold a large file whole.
const form = document.getElementById("paste");
const [chooser, status] = ["input[type=file]", "[role=status]"].map((selector) => form.querySelector(selector));
const advice = status.textContent;
let pending;

function problem(text) {
  const note = Object.assign(document.createElement("p"), { className: "panel problem", role: "alert" });
  note.textContent = text;
  return note;
}

async function diagnose(body, name = "") {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const query = new URLSearchParams({ name, at: form.elements.at.value, nodes: form.elements.nodes.value });
  const headers = { "X-CSRF-Token": form.elements.csrf.value, "Content-Type": "application/octet-stream" };
  status.textContent = `Reading ${name || "the text"}…`;
  let shown;
  try {
    const reply = await fetch(`${form.action}?${query}`, { method: "POST", headers, body, signal });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const refusal = reply.status === 401 ? "This login has ended: reload the page." : page.querySelector("main p")?.textContent;
    shown = page.getElementById("outcome")?.childNodes ?? [problem(refusal ?? `The server answered ${reply.status}.`)];
  } catch (error) {
    if (signal.aborted) return;
    shown = [problem(`The log could not be sent: ${error.message}. A folder cannot be dropped.`)];
  }
  status.textContent = advice;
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
