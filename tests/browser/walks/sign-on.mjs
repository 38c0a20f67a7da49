import assert from "node:assert/strict";
import { test } from "node:test";
import { freePort } from "../lib/nginx.mjs";
import { provider, SECRET } from "../lib/provider.mjs";
import { serve } from "../lib/site.mjs";
import { audit, button, follow, leave, link, panel, shows, visit } from "../lib/visitor.mjs";

const CRASH = "[n1:51 :0:51] Caught signal 11 (Segmentation fault: address not mapped to object at address 0x8)\n";

test("people sign on, see what their groups allow, and are named in the audit log", async (t) => {
  const address = `127.0.0.1:${await freePort()}`;
  const issuer = await provider(t, `http://${address}/login/callback`, { root: ["hpc-admins"], alice: ["staff"] });
  const settings = `[sign_on]\nissuer = "${issuer}"\nclient_id = "fabricwatch"\nclient_secret_file = "secret"
    admin_groups = ["hpc-admins"]\nuser_groups = ["staff"]\n[fence]\nmode = "approve"`;
  const site = await serve(["--config", "config.toml"], { "config.toml": settings, secret: `${SECRET}\n` }, address);
  const [started, ended] = [3, 1].map((hours) => new Date(Date.now() - hours * 3600_000).toISOString());
  for (const [id, user] of [[1, "alice"], [2, "bob"]]) {
    await site.api(`jobs/${id}`, "PUT", { name: `${user}-sim`, user, nodes: "n[1-2]", gpus: 8, started, ended, exit_code: 139 });
    await site.api(`jobs/${id}/log`, "POST", CRASH);
  }
  async function signOn(name, path) {
    const page = await visit(t, site, { role: null, elsewhere: issuer, expected: /40[134]/ });
    await page.goto(path);
    await follow(link(page, "Sign on with your account"));
    await page.locator("[name=account]").fill(name);
    await leave(page, () => page.keyboard.press("Enter"));
    return page;
  }

  const alice = await signOn("alice", "/jobs/1");
  await shows(alice.locator("main"), /Was it your program\? (Yes|Probably)/, "Should you resubmit?");
  await audit(alice);
  await follow(link(alice, "Your jobs"));
  assert.deepEqual(await alice.locator("td.job").allInnerTexts(), ["1 alice-sim"]);
  assert.equal((await alice.goto("/jobs/2")).status(), 404);
  assert.equal((await alice.goto("/fabric")).status(), 403);

  const stranger = await signOn("mallory", "/");
  await shows(stranger.getByRole("alert"), "the groups of mallory has a role here");
  await audit(stranger);
  await stranger.goto("/login/callback?code=x&state=y");
  await shows(stranger.getByRole("alert"), "began in another browser");

  const admin = await signOn("root", "/jobs/2");
  await admin.getByText("Overrule", { exact: true }).first().click();
  await admin.locator("[name=verdict]").selectOption("node");
  await admin.locator("[name=note]").fill("a bad DIMM");
  await follow(button(admin, "Overrule"));
  await admin.goto("/audit-log");
  await shows(admin.locator("tbody tr"), "root overrule", "a bad DIMM");
  await audit(admin);
  await follow(link(admin, "Cost"));
  await shows(panel(admin, "Lost, by verdict"), "Node 1 4.0 16.0", "All 2 8.0 32.0");
  await audit(admin);
  await admin.goto("/drains");
  await shows(admin.locator("main"), "Each drain waits for an admin.");
  await audit(admin);
});
