// Sends a log as a raw body, and several files as parts, since a plain form would have to hold them whole.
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
  const headers = { "X-CSRF-Token": form.elements.csrf.value };
  if (!(body instanceof FormData)) headers["Content-Type"] = "application/octet-stream";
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
    shown = [problem(`The log could not be sent: ${error.message}.`)];
  }
  status.textContent = advice;
  form.querySelector(".returned")?.remove();
  const outcome = document.getElementById("outcome");
  outcome.replaceChildren(...shown);
  outcome.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Takes pairs of a path and a file. */
function take(files) {
  if (files.length === 1) return diagnose(files[0][1], files[0][0]);
  const parts = new FormData();
  files.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  for (const [path, file] of files) parts.append("file", file, path);
  if (files.length > 1) diagnose(parts, `${files.length} files`);
}

/** The files in a dropped file or folder, without the hidden ones. */
async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...done) => entry.file(...done))]];
  const [reader, files] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise((...done) => reader.readEntries(...done))).length; ) {
    for (const inner of batch.filter(({ name }) => !name.startsWith("."))) files.push(...(await filesIn(inner)));
  }
  return files;
}

async function takeDropped({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry());
  if (entries.some((entry) => entry?.isDirectory)) take((await Promise.all(entries.filter(Boolean).map(filesIn))).flat());
  else take([...files].map((file) => [file.name, file]));
}

chooser.closest("label").hidden = false;
chooser.addEventListener("change", () => {
  take([...chooser.files].map((file) => [file.name, file]));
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
    if (kind === "drop") takeDropped(event.dataTransfer);
  });
}
