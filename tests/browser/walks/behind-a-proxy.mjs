import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import path from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";
import { freePort, proxy } from "../lib/nginx.mjs";
import { BIN, eventually, scratch, serve, start, TOKENS } from "../lib/site.mjs";
import { button, follow, link, search, shows, visit } from "../lib/visitor.mjs";

async function receiver(t) {
  const payloads = [];
  const server = createServer(async (request, response) => {
    payloads.push(await json(request));
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, payloads };
}

/** Starts a real agent on a made-up sysfs, and returns what sets its port's files. */
async function node(access) {
  const folder = mkdtempSync(path.join(scratch, "node-"));
  const port = path.join(folder, "class/infiniband/mlx5_0/ports/1");
  mkdirSync(path.join(port, "counters"), { recursive: true });
  const set = (files) => Object.entries(files).forEach(([name, text]) => writeFileSync(path.join(port, name), text));
  set({ state: "4: ACTIVE", phys_state: "5: LinkUp", link_layer: "InfiniBand", "counters/symbol_error": "0" });
  const flags = "--hostname real01 --interval 200ms --no-probe --sysfs . --dev . --state-dir state".split(" ");
  await start("fabricwatch-agent", [...access, ...flags], folder, /\n/);
  return set;
}

/** Opens one page of each kind that links lead to. No address on them may leave the prefix. */
async function crawl(page, root) {
  const kinds = new Map([["/", `${root}/`]]);
  for (const address of kinds.values()) {
    const reply = await page.request.get(address);
    assert.equal(reply.status(), 200, address);
    if (!reply.headers()["content-type"].startsWith("text/html")) continue;
    await page.goto(address);
    const targets = await page.evaluate(() =>
      ["href", "src", "action", "formaction"].flatMap((name) =>
        [...document.querySelectorAll(`[${name}]`)].map((it) => [it.localName, new URL(it.getAttribute(name), location).href]),
      ),
    );
    for (const [element, target] of targets) {
      assert.ok(target.startsWith(`${root}/`), `${address} leads to ${target}`);
      const kind = target.slice(root.length).replace(/[?#].*/, "").replace(/(links|hosts|switches|jobs|incidents)\/[^/]+/, "$1/ID");
      if (element === "a" && !kinds.has(kind)) kinds.set(kind, target);
    }
  }
  return [...kinds.keys()];
}

for (const [manner, ending] of [
  ["passes the prefix on", ""],
  ["strips the prefix", "/"],
]) {
  test(`everything works through an nginx that ${manner}`, async (t) => {
    const [port, alerts] = [await freePort(), await receiver(t)];
    const server = await serve(["--external-url", `https://127.0.0.1:${port}/watch/`, "--webhook", alerts.url]);
    t.after(server.stop);
    const { url, caFile } = await proxy(port, server.url + ending);
    const access = ["--server", url, "--ca-file", caFile];
    const run = (program, ...args) =>
      promisify(execFile)(path.join(BIN, program), [...args, ...access], { env: { FABRICWATCH_TOKEN: TOKENS.admin } });

    await run("fabricwatch-sim", "demo", "--history-only");
    const setPort = await node(access);
    await eventually("the agent", async () => (await run("fabricwatch", "links", "--json")).stdout.includes("real01"));
    setPort({ state: "1: DOWN", phys_state: "2: Polling" });
    const payload = await eventually("its alert", () => alerts.payloads.find((it) => JSON.stringify(it).includes("real01")));
    assert.equal(payload.externalURL, url);

    const page = await visit(t, { url }, { ignoreHTTPSErrors: true, expected: /status of 401/ });
    const [cookie] = await page.context().cookies();
    assert.deepEqual([cookie.path, cookie.secure], ["/watch", true]);
    const kinds = await crawl(page, url);
    for (const kind of ["/fabric", "/cables.csv", "/jobs/ID/ticket", "/links/ID", "/hosts/ID", "/switches/ID", "/incidents/ID"]) {
      assert.ok(kinds.includes(kind), `no link leads to ${kind}, only to ${kinds}`);
    }
    await search(page, "real01");
    await shows(page.locator("main"), "real01");
    const { servers } = await (await page.request.get(`${url}/api/v1/openapi.json`)).json();
    assert.equal(new URL(servers[0].url, url).href, url);

    await follow(link(page, "Read a log"));
    await page.getByLabel("A job's output").fill("srun: error: node7: task 6: Segmentation fault\n");
    await button(page, "Diagnose").click();
    await shows(page.locator(".verdict"), "Application");
    await page.clock.install();
    await follow(link(page, "Overview"));
    const [update] = await Promise.all([page.waitForResponse((it) => it.request().resourceType() === "fetch"), page.clock.fastForward(11_000)]);
    assert.ok(update.ok());

    await follow(button(page, "Log out"));
    assert.deepEqual([page.url(), await page.context().cookies()], [`${url}/login`, []]);
    const { generatorURL } = payload.alerts[0];
    await page.goto(generatorURL);
    await page.locator("[name=token]").fill(TOKENS.admin);
    await follow(button(page, "Log in"));
    assert.equal(page.url(), generatorURL);
    await shows(page.locator("main"), "real01");
    await follow(button(page, "Acknowledge"));
    await shows(page.locator("main"), /acknowledged/i);

    await page.context().clearCookies();
    await page.goto((await server.api("login-links", "POST")).url);
    assert.equal(page.url(), `${url}/`);
    await shows(page.locator("main"), "real01");
  });
}
