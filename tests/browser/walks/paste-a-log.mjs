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

test("dumps that are dropped together give the rank that never arrived, and a picture of who waited", async (t) => {
  const page = await visit(t, await serve(), { role: "read" });
  await follow(link(page, "Read a log"));
  const dataTransfer = await page.evaluateHandle(() => {
    const dragged = new DataTransfer();
    for (let rank = 0; rank < 200; rank++) {
      const entries = Array.from({ length: rank === 41 ? 11 : 12 }, (_, step) => ({
        process_group: ["0", "default_pg"],
        collective_seq_id: step + 1,
        profiling_name: "nccl:<b>reduce</b>",
        state: step < 11 ? "completed" : "scheduled",
        time_created_ns: 1e15 + step * 1e9 + (rank === 150 && step > 3 ? 8e8 : 0),
      }));
      dragged.items.add(new File([JSON.stringify({ pg_config: {}, entries })], `trace_rank_${rank}`));
    }
    return dragged;
  });
  await page.dispatchEvent("main", "drop", { dataTransfer });
  await shows(page.locator(".verdict"), "Rank 41 never arrived at <b>reduce</b> #12");
  const picture = panel(page, "Who waited for whom");
  await shows(picture, "200 ranks", "rank 150 came last");
  assert.deepEqual(await picture.locator(".singled-out").allInnerTexts(), ["rank 41", "rank 150"]);
  await audit(page);
});
