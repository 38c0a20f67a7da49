import assert from "node:assert/strict";
import { test } from "node:test";
import { reportFourHosts } from "../lib/readings.mjs";
import { eventually, serve } from "../lib/site.mjs";
import { guid, smallFabric } from "../lib/topology.mjs";
import { audit, button, follow, link, search, shows, visit } from "../lib/visitor.mjs";

async function reportingSite() {
  const site = await serve(...smallFabric(["leaf1", "leaf2", "leaf3"]));
  await reportFourHosts(site);
  return site;
}

/** What a page says of links' health. Cells that are still awaited are left out. */
const judgement = (page) =>
  page.evaluate(() => ({
    findings: [...document.querySelectorAll(".link-findings li, .part-reasons li, .port-list tbody tr")].map((it) => it.innerText),
    summary: [...document.querySelectorAll(".part-facts .badge")].map((it) => it.innerText),
    rows: [...document.querySelectorAll(".heatmap .row:not(.axis)")].map((row) => {
      const kinds = [...row.querySelectorAll(".cell:not(.awaited)")].map((cell) => cell.classList[1]);
      return [row.innerText.replace(/\s+/g, " "), ...new Set(kinds)].join(" ");
    }),
  }));

test("a link to exactly this time shows the same findings, badges and rows later", async (t) => {
  const site = await reportingSite();
  const page = await visit(t, site);
  const overview = (await judgement(page)).rows;
  await follow(page.locator(".heatmap a.name"));
  assert.deepEqual((await judgement(page)).rows, overview.slice(0, 1));
  await shows(page.locator(".part-summary"), /Health at .* UTC Down/);

  for (const [address, expected] of [
    ["/fabric", /node3.*Down.*node2.*Degraded.*node4[^"]*Unobserved[^"]*unobserved/],
    ["/links/leaf1 port 2", /symbol_error.*Degraded/],
    ["/hosts/node4", /1 Unobserved/],
    ["/switches/leaf1", /1 Down.*1 Degraded/],
  ]) {
    await page.goto(`${address}?range=45m`);
    const present = await judgement(page);
    assert.match(JSON.stringify(present), expected);
    await page.locator(".menu summary").click();
    const permanent = link(page, "Link to exactly this time");
    const end = Date.parse(new URL(await permanent.getAttribute("href"), site.url).searchParams.get("to"));
    await eventually("the range to be past", () => Date.now() > end + 2500);
    await follow(permanent);
    assert.deepEqual(await judgement(page), present, address);
    await shows(page.locator("main"), /(Health|Links) at \d{4}/);
  }
  await audit(page);
});

test("the overview tells a host that stopped from those that never had an agent", async (t) => {
  const page = await visit(t, await reportingSite());
  const tile = page.locator(".tile").first();
  await shows(tile, /3 of 12 reporting Silent: node4 8 hosts never had an agent$/);
  await tile.getByText("never had an agent").click();
  await shows(tile, "node[5-12]");
  await audit(page);
  await search(page, "node2");
  await shows(page.locator(".part-summary"), `LID 12 GUID 0x${guid(12)}`);
  await follow(page.locator(".heatmap a.name"));
  await shows(page.locator(".part-summary"), `LID 12 GUID 0x${guid(12)}`, `leaf1 port 2 LID 3 GUID 0x${guid(3)}`);
  await audit(page);
});

for (const [kind, names] of [
  ["long names", [1, 2, 3].map((at) => `MF0;hall2-row14-rack0901-compute-ibleaf-0${at}:MQM9700/U1`)],
  ["their maker's name", Array(3).fill("Quantum-2 Mellanox Technologies")],
]) {
  test(`switches with ${kind} can be told apart in every view`, async (t) => {
    const page = await visit(t, await serve(...smallFabric(names)));
    for (const [view, selector, count] of [
      ["time", ".heatmap a.name", 19],
      ["switches", ".port-map .switch > a", 5],
      ["tiers", ".tier-map .blocks h3", 3],
    ]) {
      await page.goto(`/fabric?view=${view}`);
      for (const width of [390, 1280]) {
        await page.setViewportSize({ width, height: 900 });
        const whole = await page.locator(selector).evaluateAll((all) => {
          return all.filter((it) => it.scrollWidth <= it.clientWidth).map((it) => it.innerText);
        });
        assert.equal(new Set(whole).size, count, `${view} at ${width} px: ${whole}`);
      }
      await audit(page);
    }
  });
}

test("a running job and a firing incident update while a form is being filled in", async (t) => {
  const site = await reportingSite();
  const job = { name: "solver", user: "ann", nodes: "node1", started: new Date(Date.now() - 60_000) };
  await site.api("jobs/7", "PUT", job);
  const page = await visit(t, site);
  await page.clock.install();
  const typeAcross = async (field, change, news) => {
    await shows(page.locator(".heading"), "Updates every 10 s");
    await field.click();
    await page.keyboard.type("Half a sen");
    await change();
    await page.clock.fastForward(11_000);
    await page.locator("main").getByText(news).first().waitFor();
    await page.keyboard.type("tence");
    assert.equal(await field.inputValue(), "Half a sentence");
  };

  await page.goto("/jobs/7");
  await page.locator("summary", { hasText: "Overrule" }).click();
  await typeAcross(page.getByLabel("Note"), () => site.api("jobs/7", "PUT", { ...job, ended: new Date(), exit_code: 3 }), "exit 3");
  assert.doesNotMatch(await page.locator(".heading").innerText(), /Updates/);
  await follow(button(page, "Overrule"));
  await shows(page.locator("main"), "Half a sentence");

  const isDown = ({ state, name }) => state === "firing" && name === "LinkDown";
  const { id } = await eventually("an incident", async () => (await site.api("incidents")).items.find(isDown));
  await page.goto(`/incidents/${id}`);
  await typeAcross(page.getByPlaceholder("Who is on it"), () => site.api("silences", "POST", { hosts: "node3", for: "1h" }), "Silenced");
  await audit(page);
});

test("the top navigation and the search keep the time range", async (t) => {
  const page = await visit(t, await reportingSite());
  await follow(link(page, "Fabric"));
  await follow(link(page, "6h"));
  for (const name of ["Cables", "Overview", "Jobs", "Read a log", "Incidents"]) {
    await follow(link(page, name));
    assert.equal(new URL(page.url()).search, "?range=6h", name);
  }
  await follow(link(page, "Earlier"));
  const dates = await page.locator(".menu summary").innerText();
  await follow(link(page, "Fabric"));
  await search(page, "node2");
  await shows(page.locator(".heading"), "node2", dates);
});
