import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { PROJECT, serve } from "../lib/site.mjs";
import { audit, button, link, follow, panel, shows, visit } from "../lib/visitor.mjs";

const LOG = readFileSync(path.join(PROJECT, "tests/cases/founding-local-qp-error/job.log"), "utf8");

async function paste(page) {
  await page.getByLabel("A job's output").fill(LOG);
  await button(page, "Diagnose").click();
}

async function drop(page) {
  const dataTransfer = await page.evaluateHandle((text) => {
    const dragged = new DataTransfer();
    dragged.items.add(new File([text], "slurm-88123.out"));
    return dragged;
  }, LOG);
  await page.dispatchEvent("main", "drop", { dataTransfer });
}

for (const [manner, handIn, javaScriptEnabled] of [
  ["pasted", paste, true],
  ["dropped", drop, true],
  ["pasted with script off", paste, false],
]) {
  test(`a log ${manner} is diagnosed, and nothing is stored`, async (t) => {
    const site = await serve();
    const page = await visit(t, site, { role: "read", javaScriptEnabled });
    await follow(link(page, "Read a log"));
    await handIn(page);
    await shows(page.locator(".verdict"), "Application", /local QP operation/i);
    await shows(panel(page, "Errors in the log"), "First error");
    assert.equal((await site.api("jobs")).total, 0);
    if (handIn === drop) await audit(page);
  });
}

test("a log that a mail quotes four times counts once", async (t) => {
  const page = await visit(t, await serve(), { role: "read" });
  const errorsIn = async (text) => {
    await follow(link(page, "Read a log"));
    await page.getByLabel("A job's output").fill(text);
    await button(page, "Diagnose").click();
    await shows(page.locator(".verdict"), "Application");
    return page.locator(".errors tbody").count();
  };
  const once = await errorsIn(LOG);
  const thread = ["", "> ", "> > ", ">>> "].map((mark) => `Ann wrote:\n${LOG}`.replace(/^/gm, mark)).join("\n");
  assert.equal(await errorsIn(thread), once);
  assert.ok((await errorsIn(LOG.repeat(4))) > once);
});
