import assert from "node:assert/strict";
import { test } from "node:test";
import { DESKTOP } from "../lib/chromium.mjs";
import { demo } from "../lib/site.mjs";
import { audit, button, follow, link, panel, search, shows, visit } from "../lib/visitor.mjs";

async function openJob(t, name) {
  const site = await demo();
  const page = await visit(t, site);
  await search(page, site.jobId(name));
  await shows(page.locator("h1"), name);
  return page;
}

async function copyForTicket(page) {
  await button(page, "Copy for ticket").click();
  await button(page, "Copied").waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}

async function unfold(page, ...summaries) {
  for (const hasText of summaries) await page.locator("summary", { hasText }).click();
}

test("a job's page leads with its verdict and pictures, is short, and states the event once", async (t) => {
  const page = await openJob(t, "ocean-model");
  const top = async (title) => (await panel(page, title).boundingBox()).y;
  const order = ["Fabric", "The route", "links around the run", "Timeline", "Evidence"];
  const tops = await Promise.all(order.map(top));
  assert.deepEqual(tops, tops.toSorted((a, b) => a - b));
  assert.ok(tops[2] < DESKTOP.height, `the heatmap begins at ${tops[2]} px`);
  const height = await page.evaluate(() => document.documentElement.scrollHeight);
  const traffic = await panel(page, "Traffic by host and rail").boundingBox();
  assert.ok(traffic.height <= DESKTOP.height / 2, `its traffic takes ${traffic.height} px`);
  assert.ok(height - traffic.height <= 2 * DESKTOP.height, `the page is ${height} px long`);
  await audit(page);

  await unfold(page, "in order");
  for (const list of [".points.for li", ".entries li"]) {
    const signs = page.locator(list, { hasText: /PORT_ERR|link_downed|state (became|went to) down/ });
    assert.equal(await signs.count(), 1, list);
  }
});

test("a ticket first says whether it was the program and whether to resubmit, with the user's steps", async (t) => {
  const cable = await copyForTicket(await openJob(t, "ocean-model"));
  assert.match(cable, /^Job: \d+\n\nWas it your program\? No\..*\nShould you resubmit\? Yes\./);
  assert.match(cable, /What you can do:\n.*without sim05.*\+ The link went down at .*IBV_EVENT_PORT_ERR/s);
  assert.doesNotMatch(cable, /Reseat|scontrol|perfquery|ssh |left out|see the timeline/);

  const memory = await copyForTicket(await openJob(t, "genome-assembly"));
  assert.match(memory, /Should you resubmit\? Yes, with more memory.*--mem.*\+ From the kernel's log at/s);
  assert.doesNotMatch(memory, /dmesg/);
});

test("a job that a cable killed nine days ago is found by its id, with its evidence and a ticket", async (t) => {
  const page = await openJob(t, "ocean-model");
  await shows(page.locator(".verdict h2"), "Fabric");
  await shows(page.locator(".suspects li"), "sim05", "leaf1");
  await unfold(page, "in order", "Details:");
  await shows(panel(page, "Timeline"), "UTC", /retr(y|ies)/i, /PORT_ERR|down/, /symbol/, /failed/i);
  await shows(panel(page, "Links examined"), "sim05");
  await shows(panel(page, "The route"), "leaf1");
  await shows(panel(page, "Why this is the cause"), "Reach", "Time", "Mechanism", "holds");
  await shows(panel(page, "Errors by host pair"), "sim01", "sim05");
  await audit(page);

  const ticket = await copyForTicket(page);
  assert.match(ticket, /sim05/);
  assert.match(ticket, /Why this is the cause:\n {2}reach \(/);
  assert.doesNotMatch(ticket, /user[^4\s]\b|combustion|plasma|<\w+>/);

  await follow(page.locator(".suspects a"));
  await shows(page.locator("main"), "sim05", "ocean-model");
  await audit(page);
  await follow(page.locator("main a[href*='/hosts/']"));
  await shows(page.locator("h1"), "sim05");
  await audit(page);
});

test("a rank killed for memory before the retry errors clears the network, and an admin can overrule", async (t) => {
  const page = await openJob(t, "genome-assembly");
  await shows(page.locator(".verdict h2"), "Application");
  await shows(page.locator(".verdict .summary"), /memory/i);
  await unfold(page, "in order");
  await shows(page.locator(".entries"), /sim12.*memory.*retr(y|ies)/i);

  await page.locator("summary", { hasText: "Overrule" }).click();
  await page.locator("select[name=verdict]").selectOption("node");
  await page.getByLabel("Note").fill("A DIMM had dropped out");
  await audit(page);
  await follow(button(page, "Overrule"));
  await shows(page.locator(".verdict"), "A DIMM had dropped out", "Overruled");
  assert.match(await copyForTicket(page), /A DIMM had dropped out/);

  await page.locator("summary", { hasText: "withdraw" }).click();
  await follow(button(page, "Withdraw"));
  await shows(page.locator(".verdict h2"), "Application");
});

test("the list of jobs narrows by time, verdict and user", async (t) => {
  const page = await visit(t, await demo());
  await follow(link(page, "Jobs"));
  await follow(page.locator(".range a[href*='range=30d']"));
  await page.locator("select[name=verdict]").selectOption("fabric");
  await page.locator("input[name=user]").fill("user4");
  await follow(button(page, "Filter"));
  const names = (await page.locator("td.job a").allInnerTexts()).map((text) => text.split(" ")[1]);
  assert.deepEqual(names, ["climate", "ocean-model"]);
  await audit(page);
});
