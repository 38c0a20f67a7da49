import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { PATIENCE, serve } from "../lib/site.mjs";
import { audit, follow, link, panel, search, shows, visit } from "../lib/visitor.mjs";

const ago = (minutes) => new Date(Date.now() - minutes * 60_000).toISOString();

/** Of 120 tasks every second runs out of memory, task 7 runs out of time, and task 9 is requeued after a node fails. */
async function siteWithArray() {
  const site = await serve();
  const put = (index, changes) => {
    const task = { name: "sweep", user: "ana", nodes: `n${index % 8}`, array_task: `5100_${index}` };
    const run = { started: ago(50), ended: ago(40), exit_code: 0, state: "completed" };
    return site.api(`jobs/${index === 119 ? 5100 : 5101 + index}`, "PUT", { ...task, ...run, ...changes });
  };
  for (let index = 0; index < 120; index++) {
    const state = { 7: "timeout", 9: "node_fail" }[index] ?? (index % 2 ? "completed" : "out_of_memory");
    await put(index, { state });
  }
  await put(9, { started: ago(30), ended: ago(20) });
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await pause(200)) {
    if ((await site.api("jobs?limit=1000")).items.every((job) => job.verdict)) return site;
  }
  throw new Error("the server did not judge every task");
}

test("an array's id leads to its failed tasks by cause, and to what ended a requeued task", async (t) => {
  const page = await visit(t, await siteWithArray());
  await search(page, "5100");
  await shows(page.locator("h1"), "Array 5100");
  await shows(page.locator(".counts"), "60 Out of memory", "1 Timed out", "59 Completed");
  await shows(panel(page, "By cause"), /60 tasks Application.*1 task Configuration/);
  await audit(page);

  await follow(link(page, "60 tasks"));
  await follow(link(page, "Next ›"));
  assert.equal(await page.locator("td.job").count(), 10);
  await follow(page.locator("td.job a"));
  await shows(page.locator("h1"), "Job 5100_100");

  await follow(link(page, "All tasks of array 5100 ›"));
  await follow(link(page.locator(".facts"), "1 task"));
  await follow(page.locator("td.job a"));
  await shows(page.locator("main section"), "What ended the earlier attempt", "Node", "node fail");
  await audit(page);
  await follow(link(page.locator("#earlier"), "Attempt 1"));
  await shows(page.locator(".verdict h2"), "Node");
});
