import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { eventually, serve, TOKENS } from "../lib/site.mjs";
import { smallFabric } from "../lib/topology.mjs";
import { audit, button, follow, leave, link, panel, shows, visit } from "../lib/visitor.mjs";

const REFUSED = /status of 40[0134]/;
const fabric = () => smallFabric(["leaf1", "leaf2", "leaf3"]);

async function fillSilence(page, length) {
  await follow(link(page, "Incidents"));
  await page.getByText("New silence").click();
  await page.getByLabel("Hosts").fill("node[1-2]");
  await page.getByLabel("For").fill(length);
  await page.getByLabel("Why").fill('Rack "7" & its PDU');
}

for (const javaScriptEnabled of [true, false]) {
  const manner = javaScriptEnabled ? "with script" : "without script";

  test(`a typo in a form or a filter is corrected in place, ${manner}`, async (t) => {
    const site = await serve(...fabric());
    const page = await visit(t, site, { javaScriptEnabled, expected: REFUSED });
    await fillSilence(page, "4 hrs or so");
    await follow(button(page, "Silence"));
    await shows(panel(page, "Silences").getByRole("alert"), "4 hrs or so");
    assert.equal(await page.getByLabel("For").inputValue(), "4 hrs or so");
    if (javaScriptEnabled) {
      assert.equal(page.url(), `${site.url}/incidents`);
      await audit(page);
    }
    await page.getByLabel("For").fill("4h");
    await follow(button(page, "Silence"));
    await shows(panel(page, "Silences"), "node[1-2]", 'Rack "7" & its PDU');

    await follow(link(page, "Jobs"));
    await page.getByLabel("User").fill("ann");
    await page.getByLabel("Hosts").fill("node[1-");
    await follow(button(page, "Filter"));
    await shows(page.getByRole("alert"), /host/i, "shown without");
    assert.deepEqual([await page.getByLabel("User").inputValue(), await page.getByLabel("Hosts").inputValue()], ["ann", "node[1-"]);
    if (javaScriptEnabled) await audit(page);

    await follow(link(page, "Fabric"));
    await page.locator(".menu summary").click();
    await page.getByLabel("To (UTC)").fill("2001-02-03T04:05:06");
    await follow(button(page, "Show"));
    await shows(page.getByRole("alert"), "must end after it starts");
    assert.equal(await page.getByLabel("To (UTC)").inputValue(), "2001-02-03T04:05:06");
    await shows(page.locator(".census"), "12 hosts");
  });

  test(`a form is still filled in after logging in again, ${manner}`, async (t) => {
    const site = await serve(...fabric());
    const page = await visit(t, site, { javaScriptEnabled, expected: REFUSED });
    await fillSilence(page, "2h");
    await page.context().clearCookies();
    await follow(button(page, "Silence"));
    await shows(page.locator("main"), "Your login has ended");
    if (javaScriptEnabled) await audit(page);
    await page.locator("[name=token]").fill(TOKENS.admin);
    await follow(button(page, "Log in"));
    await shows(page.getByRole("alert"), "not saved");
    assert.equal((await site.api("silences")).total, 0);
    await follow(button(page, "Silence"));
    await shows(panel(page, "Silences"), "node[1-2]", 'Rack "7" & its PDU');
  });

  test(`a double click sends one test to a slow receiver, ${manner}`, async (t) => {
    const waiting = [];
    const receiver = createServer((_, response) => waiting.push(response));
    await once(receiver.listen(0, "127.0.0.1"), "listening");
    t.after(() => receiver.close().closeAllConnections());
    const site = await serve(["--webhook", `http://127.0.0.1:${receiver.address().port}`]);
    const page = await visit(t, site, { javaScriptEnabled });
    await page.goto("/receivers");
    let posts = 0;
    page.on("request", (request) => (posts += request.method() === "POST"));
    const { x, y } = await page.getByRole("button", { name: "Send test" }).boundingBox();
    await leave(page, async () => {
      await page.mouse.click(x + 5, y + 5);
      await eventually("the test", () => waiting.length);
      await page.mouse.click(x + 5, y + 5);
      await eventually("the second request", () => posts === 2);
      // A second test would have reached the receiver by now.
      await pause(500);
      waiting.forEach((response) => response.end());
    });
    await shows(page.locator("main"), "The test reached");
    assert.deepEqual([waiting.length, await page.locator("#log tbody tr").count()], [1, 1]);
  });
}

test("a pasted log is still there after logging in again in another tab", async (t) => {
  const page = await visit(t, await serve(), { expected: REFUSED });
  await follow(link(page, "Read a log"));
  await page.getByLabel("A job's output").fill("srun: error: node7: task 6: Segmentation fault\n");
  await page.context().clearCookies();
  await button(page, "Diagnose").click();
  const [tab] = await Promise.all([page.context().waitForEvent("page"), link(page, "Log in in another tab").click()]);
  await tab.locator("[name=token]").fill(TOKENS.read);
  await follow(button(tab, "Log in"));
  await button(page, "Diagnose").click();
  await shows(page.locator(".verdict"), "Application");
  await page.getByLabel("Its hosts").fill("n[1-");
  await button(page, "Diagnose").click();
  await shows(page.getByRole("alert"), "not a valid hostlist");
});

test("a login link still works after a mail scanner has tried it", async (t) => {
  const site = await serve();
  const page = await visit(t, site);
  await page.context().clearCookies();
  const url = site.url + "/login" + new URL((await site.api("login-links", "POST")).url).search;
  assert.equal((await fetch(url, { method: "HEAD", redirect: "manual" })).status, 200);
  await page.goto(url);
  await shows(page.locator("h1"), "Overview");
});
