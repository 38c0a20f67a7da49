import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { demo } from "../lib/site.mjs";
import { audit, button, follow, link, shows, visit } from "../lib/visitor.mjs";

const DAY = 86_400_000;

async function openWorklist(t) {
  const page = await visit(t, await demo());
  await follow(link(page, "Cables"));
  return [page, page.locator(".worklist tbody tr")];
}

test("cables are ranked by the job-hours that they cost, on the page and in its CSV", async (t) => {
  const [page, rows] = await openWorklist(t);
  // Its three jobs had run for 9, 14 and 6 hours.
  await shows(rows.nth(0), /sim05.* [\d,]+ errors leaf1.* 0 errors/, /\b29(\.0\d?)?\s/, "3 jobs", /9 ?d/);
  await shows(rows.nth(1), "sim09", "1 job");
  await shows(page.locator(".heatmap a.name"), "sim05");
  await audit(page);

  const [download] = await Promise.all([page.waitForEvent("download"), link(page, "Export CSV").click()]);
  const lines = (await text(await download.createReadStream())).trim().split("\r\n");
  assert.equal(lines.length, 1 + (await rows.count()));
  assert.match(lines[0], /job_hours_lost/);
  assert.match(lines[1], /sim05.*,29\.0\d,/);
});

test("a cable marked as replaced is called clean only after hours under traffic", async (t) => {
  const [page, rows] = await openWorklist(t);
  const row = rows.filter({ hasText: "sim05" });
  await row.getByText("Mark as replaced").click();
  await row.getByLabel("Note").fill("Spare from shelf 3");
  await audit(page);
  await follow(button(row, "Save"));
  await shows(row, "Spare from shelf 3", "Replaced");
  assert.doesNotMatch(await row.locator(".replacement .badge").innerText(), /^clean/i);
  await follow(button(row, "Undo"));

  // The simulated swap was two days ago.
  const id = (await row.getAttribute("id")).replace("cable-", "");
  await (await demo()).api(`cables/${id}/replacement`, "POST", { time: new Date(Date.now() - 2 * DAY) });
  await page.reload();
  await shows(row.locator(".replacement .badge"), /^clean/i);
  await shows(row, /traffic/);
});
