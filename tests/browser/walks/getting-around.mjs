import assert from "node:assert/strict";
import { test } from "node:test";
import { demo, serve } from "../lib/site.mjs";
import { audit, leave, search, shows, visit } from "../lib/visitor.mjs";

test("the overview names the silent host, the failed jobs and the worst link", async (t) => {
  const page = await visit(t, await demo());
  await shows(page.locator("body"), "Simulated data", "23 of 24", "sim23", "climate", "halo-solver", "UTC");
  await shows(page.locator(".heatmap a.name"), "sim09");
  await audit(page);
});

test("the overview updates by itself, and says so when it no longer can", async (t) => {
  const site = await serve();
  const page = await visit(t, site, { expected: /ERR_CONNECTION_REFUSED/ });
  await page.clock.install();
  await page.reload();
  const [started, ended] = [new Date(Date.now() - 60_000), new Date()];
  await site.api("jobs/7", "PUT", { name: "late", user: "user1", nodes: "n1", started, ended, exit_code: 1 });
  await page.clock.fastForward(11_000);
  await page.getByText("No job has been reported").waitFor({ state: "detached" });
  assert.equal(await page.locator("#stale").innerText(), "");

  await site.stop();
  await page.clock.fastForward(60_000);
  await page.getByText(/Stale.*UTC.*does not answer/).waitFor();
  await audit(page);
});

test("one box finds users, programs, hosts, hostlists, switches, GUIDs and LIDs", async (t) => {
  const page = await visit(t, await demo());
  for (const [typed, ...found] of [
    ["user4", "user4"],
    ["halo-solver", "halo-solver"],
    ["SIM09", "sim09"],
    ["spine2", "spine2"],
    ["0x0200000100000900", "sim09"],
    ["lid 15", "sim09"],
    ["no-such-thing", /Nothing matches|Not known/],
    ["sim[03-05]", "sim03", "sim04", "sim05"],
  ]) {
    await search(page, typed);
    await shows(page.locator("main"), ...found);
    if (!found[0].test) assert.doesNotMatch(await page.locator("main").innerText(), /Nothing matches|Not known here/);
  }
  await audit(page);
});

test("the keyboard alone reaches a job and the link that it blames", async (t) => {
  const site = await demo();
  const page = await visit(t, site);
  const focused = page.locator(":focus");
  await page.keyboard.press("Tab");
  await shows(focused, "Skip to the content");
  await page.keyboard.press("/");
  await page.keyboard.type(site.jobId("climate"));
  await leave(page, () => page.keyboard.press("Enter"));
  // The stops before the suspects depend on the route, so the walk fails only if the focus leaves the page.
  do {
    await page.keyboard.press("Tab");
    assert.equal(await focused.count(), 1, "Tab does not reach the suspects");
  } while (!(await page.locator(".suspects :focus").count()));
  assert.notEqual(await focused.evaluate((it) => getComputedStyle(it).outlineStyle), "none");
  await leave(page, () => page.keyboard.press("Enter"));
  assert.match(page.url(), /\/links\//);
  await shows(page.locator("main"), "sim09");
});
