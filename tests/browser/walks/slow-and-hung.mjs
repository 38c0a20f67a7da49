import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, serve } from "../lib/site.mjs";
import { audit, follow, link, panel, search, shows, visit } from "../lib/visitor.mjs";

const MINUTE = 60_000;
const RAILS = 8;
const start = Math.floor(Date.now() / MINUTE) * MINUTE - 50 * MINUTE;
const at = (minute) => new Date(start + minute * MINUTE);

/** `read` gives, for a minute and a rail, the port's gigabits a second and the share of the time that it was paused. */
async function report(site, host, read) {
  const totals = Array.from({ length: RAILS }, () => ({ port_rcv_data: 0, rx_prio3_pause_duration: 0 }));
  const port = (minute, rail) => {
    const [counters, [gigabits, paused = 0]] = [totals[rail], read(minute, rail)];
    const info = { state: "active", link_layer: "ethernet" };
    if (!minute) return { device: `mlx5_${rail}`, port: 1, snapshot: { info, counters: { ...counters } } };
    const rise = (name, amount) => [name, [counters[name], (counters[name] += Math.round(amount))]];
    const changes = [rise("port_rcv_data", (gigabits * 60e9) / 32), rise("rx_prio3_pause_duration", paused * 60e6)];
    return { device: `mlx5_${rail}`, port: 1, changes: Object.fromEntries(changes) };
  };
  const batches = Array.from({ length: 51 }, (_, minute) => ({
    seq: minute + 1,
    time: at(minute),
    ports: totals.map((_, rail) => port(minute, rail)),
    ...(minute ? { since: at(minute - 1) } : { host: { interval_ms: 2 * MINUTE } }),
  }));
  await site.api("ingest", "POST", { version: 1, stream: host, host, sent: new Date(), batches });
}

/** Job 1 is slowed by a pause storm on gpu3, leaves a rail idle and has a host with no agent. Job 2 hangs. */
async function siteWithSlowAndHungJobs() {
  const site = await serve();
  for (let host = 1; host <= 12; host++) {
    await report(site, `gpu${host}`, (minute, rail) => {
      if (host > 10) return [minute <= 20 ? 200 : 0];
      if (rail === 6 || minute === 12 || minute === 13) return [0];
      const gigabits = (minute <= 30 ? 320 : 64) * (host === 8 && minute > 18 ? 0.3 : 1);
      return [gigabits, host === 3 && rail === 2 && minute > 30 ? 0.8 : 0];
    });
  }
  await site.api("jobs/1", "PUT", { name: "pretrain", nodes: "gpu[1-10,20]", started: at(0) });
  await site.api("jobs/2", "PUT", { name: "finetune", nodes: "gpu[11-12]", started: at(0), gpus: 16 });
  await eventually("both verdicts", async () => (await site.api("jobs")).items.every((job) => job.verdict));
  return site;
}

test("a hung job shows its idle GPU-hours, and a slowed one its link, its traffic and its cable's hours", async (t) => {
  const page = await visit(t, await siteWithSlowAndHungJobs());
  await follow(page.getByRole("link", { name: "1 Hung now" }));
  await follow(page.locator("td.job a"));
  await shows(page.locator(".verdict"), "Inconclusive", /Hung for 3\d min/, /Idle since 8\.\d GPU-hours/);
  await audit(page);

  await search(page, "pretrain");
  await follow(page.locator("td.job a"));
  await shows(page.locator(".verdict"), "Fabric", "a paused port, gpu3 mlx5_2:1", "about 19% of its earlier traffic");
  const rows = await panel(page, "Traffic by host and rail").getByRole("rowheader").allInnerTexts();
  assert.deepEqual(
    rows.slice(0, 6).map((row) => row.replace(/\s+/g, " ")),
    ["Slowed", "gpu3 mlx5_2 Suspect", "gpu8, 7 rails Lagging", "10 hosts mlx5_6 Idle", "gpu20 Unobserved", "9 hosts mlx5_0"],
  );
  await audit(page);

  await follow(link(page, "Cables"));
  await shows(page.locator("tbody tr"), "gpu3", "1 job (1 slowed)");
});
