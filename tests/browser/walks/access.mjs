import assert from "node:assert/strict";
import { test } from "node:test";
import { serve } from "../lib/site.mjs";
import { smallFabric } from "../lib/topology.mjs";
import { audit, button, follow, link, search, shows, visit } from "../lib/visitor.mjs";

const MARKUP = "<img src=x id=planted onerror=alert(1)>";
const REFUSED = /status of 403/;

async function siteWithJob(name = "solver") {
  const site = await serve(...smallFabric(["rack-a", name, "rack-c"]));
  const [started, ended] = [new Date(Date.now() - 60_000), new Date()];
  await site.api("jobs/7", "PUT", { name, user: name, nodes: "node[1-8]", started, ended, exit_code: 1 });
  await site.api("jobs/7/log", "POST", `srun: error: node7: task 6: Segmentation fault ${name}\n`);
  return site;
}

async function fillRuling(page, note) {
  await page.goto("/jobs/7");
  await page.locator("summary", { hasText: "Overrule" }).click();
  await page.getByLabel("Note").fill(note);
}

const isOverruled = async (site) => Boolean((await site.api("jobs/7/diagnosis")).overruled);

test("the read role is offered no change, and is refused one", async (t) => {
  const site = await siteWithJob();
  const [admin, reader] = [await visit(t, site), await visit(t, site, { role: "read", expected: REFUSED })];
  for (const target of ["/jobs/7", "/cables"]) {
    await Promise.all([admin.goto(target), reader.goto(target)]);
    assert.equal(await reader.locator("main form[method=post]").count(), 0);
    const action = await admin.locator("main form[method=post]").first().getAttribute("action");
    const status = await reader.evaluate(async (action) => {
      const csrf = document.querySelector("meta[name=csrf]").content;
      return (await fetch(action, { method: "POST", body: new URLSearchParams({ csrf, verdict: "node", note: "x" }) })).status;
    }, action);
    assert.equal(status, 403);
  }
  assert.equal(await isOverruled(site), false);
});

test("a form is refused without its login's CSRF token, and logging out ends the login", async (t) => {
  const site = await siteWithJob();
  const [page, other] = [await visit(t, site, { expected: /status of 40[13]/ }), await visit(t, site)];
  for (const token of ["", await other.locator("meta[name=csrf]").getAttribute("content")]) {
    await fillRuling(page, "Forged");
    await page.locator("main [name=csrf]").evaluate((field, value) => (field.value = value), token);
    await follow(button(page, "Overrule"));
    await shows(page.getByRole("alert"), "did not come from a page of this login");
    assert.equal(await isOverruled(site), false);
  }
  await audit(page);
  await fillRuling(page, "Meant");
  await follow(button(page, "Overrule"));
  assert.equal(await isOverruled(site), true);

  await follow(button(page, "Log out"));
  await audit(page);
  assert.equal((await page.goto("/jobs/7")).status(), 401);
});

test("markup in names, logs, notes and searches stays text", async (t) => {
  const page = await visit(t, await siteWithJob(MARKUP));
  const staysText = async () => {
    await shows(page.locator("main"), MARKUP);
    assert.equal(await page.locator("#planted").count(), 0);
  };
  await fillRuling(page, `">${MARKUP}`);
  await follow(button(page, "Overrule"));
  await staysText();
  await audit(page);
  for (const name of ["Overview", "Jobs", "Cables", "Fabric"]) {
    await follow(link(page, name));
    await staysText();
  }
  for (const target of [".link-findings a", "main a[href*='/switches/']"]) {
    await follow(page.locator(target));
    await staysText();
  }
  await search(page, MARKUP);
  await staysText();
});
