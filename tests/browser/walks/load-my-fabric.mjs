import assert from "node:assert/strict";
import { test } from "node:test";
import { demo, serve } from "../lib/site.mjs";
import { smallFabric } from "../lib/topology.mjs";
import { audit, follow, link, shows, visit } from "../lib/visitor.mjs";

test("a new server says on each page which input is missing", async (t) => {
  const page = await visit(t, await serve());
  await shows(page.locator("main"), "No agent is reporting", "No topology");
  await audit(page);
  for (const [name, remedy] of [
    ["Fabric", "ibnetdiscover"],
    ["Jobs", "Slurm"],
    ["Cables", "fabricwatch-agent"],
  ]) {
    await follow(link(page, name));
    await shows(page.locator("main"), remedy);
    await audit(page);
  }
});

test("a topology alone gives the fabric's parts and its one slow link, and nothing passes for healthy", async (t) => {
  const page = await visit(t, await serve(...smallFabric(["rack-a", "rack-b", "rack-c"])));
  await follow(link(page, "Fabric"));
  await shows(page.locator(".census"), "12 hosts", "3 leaves", "2 spines");
  const findings = page.locator(".link-findings li");
  assert.equal(await findings.count(), 1);
  await shows(findings, "node7", "rack-b", "DDR", "QDR");
  await shows(page.locator(".fabric-drawing"), "Nothing reads these links' counters");
  assert.equal(await page.locator(".heatmap .badge.unobserved").count(), 18);
  await audit(page);

  await follow(page.locator("a[href*='view=switches']"));
  assert.equal(await page.locator(".port-map .switch").count(), 5);
  await audit(page);
  await follow(page.locator("a[href*='view=tiers']"));
  await audit(page);

  await follow(page.locator(".bundle:has(.odd)"));
  await follow(page.locator(".heatmap a.name"));
  assert.match(page.url(), /\/links\//);
  await shows(page.locator("main"), "node7", "rack-b", "DDR");
  await audit(page);
  await follow(page.locator("main a[href*='/switches/']"));
  await shows(page.locator("h1"), "rack-b");
  await audit(page);
});

test("the heatmap's layers differ, and its address holds the whole view", async (t) => {
  const page = await visit(t, await demo());
  await follow(link(page, "Fabric"));
  await follow(page.locator(".range a[href*='range=7d']"));
  const legends = new Set();
  for (const layer of ["flaps", "congestion", "qp", "traffic"]) {
    await follow(page.locator(`.fabric-controls a[href*='layer=${layer}']`));
    legends.add(await page.locator(".legend").first().innerText());
  }
  assert.equal(legends.size, 4);
  await audit(page);

  const colleague = await visit(t, await demo(), { role: "read" });
  await colleague.goto(page.url());
  const chosen = (tab) => tab.locator("main [aria-current]").allInnerTexts();
  assert.match((await chosen(colleague)).join(), /7.*Traffic/);
  assert.deepEqual(await chosen(colleague), await chosen(page));
});
