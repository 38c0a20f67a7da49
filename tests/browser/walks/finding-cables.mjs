import assert from "node:assert/strict";
import { test } from "node:test";
import { serve } from "../lib/site.mjs";
import { smallFabric } from "../lib/topology.mjs";
import { audit, button, follow, link, panel, search, shows, visit } from "../lib/visitor.mjs";

const site = () => serve(...smallFabric(["leaf1", "MF0;leaf2:MQM8700/U1", "leaf3"]));

async function upload(page, text) {
  await page.getByLabel("CSV file").setInputFiles({ name: "labels.csv", mimeType: "text/csv", buffer: Buffer.from(text) });
  await follow(button(page, "Upload labels"));
}

test("a job, a port and a link are found as people type and pages print them", async (t) => {
  const server = await site();
  await server.api("jobs/7001", "PUT", { name: "solver", user: "ann", nodes: "node1", started: new Date() });
  const page = await visit(t, server);
  await search(page, "job 7001");
  await shows(page.locator("h1"), "Job 7001");
  await search(page, "leaf2 port 3");
  await shows(page.locator("h1"), "node7");
  const address = page.url();
  const printed = [await page.locator(".heatmap a.name").innerText(), (await page.title()).split(" · ")[0]];
  for (const typed of [...printed, address.split("/").pop(), "Leaf2:3", "node7 <-> leaf2"]) {
    await follow(link(page, "Jobs"));
    await search(page, typed);
    assert.equal(page.url(), address, typed);
  }
});

test("labels are uploaded without script, found and removed", async (t) => {
  const page = await visit(t, await site(), { javaScriptEnabled: false, expected: /status of 400/ });
  await follow(link(page, "Cables"));
  await upload(page, "rack,unit\n12,30\n");
  await shows(panel(page, "Labels and serial numbers").getByRole("alert"), /no heading/i);
  await upload(page, "switch;port;label;serial\r\nleaf1;2;R12-U30-02;MT2231VS01\r\nleaf9;1;R13;\r\n");
  await shows(page.getByRole("alert"), "1 cable", "leaf9 1");
  for (const typed of ["r12-u30-02", "S/N MT2231VS01"]) {
    await search(page, typed);
    await shows(page.locator("main"), "node2", "R12-U30-02", "MT2231VS01");
  }
  await follow(button(page, "Remove label"));
  await shows(page.locator("h1"), "node2");
  await search(page, "R12-U30-02");
  await shows(page.locator("main"), "Nothing matches");
});

test("pages say that routes are missing, and how to get them", async (t) => {
  const server = await site();
  const [started, ended] = [new Date(Date.now() - 60_000), new Date()];
  await server.api("jobs/7", "PUT", { name: "solver", user: "ann", nodes: "node[1,9]", started, ended, exit_code: 1 });
  const error =
    "[[7,1],0][btl_openib_component.c:1:handle_wc] from node1 to: node9 error polling LP CQ with status RETRY EXCEEDED ERROR status number 12 for wr_id 1";
  await server.api("jobs/7/log", "POST", `${error}\n`);
  const page = await visit(t, server);
  for (const address of ["/", "/fabric", "/switches/spine1"]) {
    await page.goto(address);
    await shows(panel(page, "Routes are missing"), "fabricwatch-agent sweep", "dump_fts");
  }
  await audit(page);
  await page.goto("/jobs/7");
  await page.getByText("Routes are missing").click();
  await shows(page.locator(".routes"), "dump_fts");
  await follow(link(page, "Cables"));
  await audit(page);
});
