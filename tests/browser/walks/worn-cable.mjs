import { test } from "node:test";
import { eventually, serve } from "../lib/site.mjs";
import { audit, follow, link, panel, search, shows, visit } from "../lib/visitor.mjs";

const MINUTE = 60_000;
const now = Math.floor(Date.now() / MINUTE) * MINUTE;
const at = (minute) => new Date(now - (60 - minute) * MINUTE);
const BITS = 4.25e11 * 60;

/** An hour of one port with this raw error rate, and a module whose second lane receives `light`. */
async function report(site, host, raw, light) {
  const [name, totals] = [{ device: "mlx5_0", port: 1 }, { rx_bits_phy: 0, rx_corrected_bits_phy: 0, rx_crc_errors_phy: 0 }];
  const rise = (counter, amount) => [counter, [totals[counter], (totals[counter] += Math.round(amount))]];
  const info = { state: "active", link_layer: "ethernet", rate: { mbps: 400_000, lanes: 4 } };
  const module = {
    vendor: "Acme",
    part: "DR4-400",
    serial: `SN-${host.toUpperCase()}`,
    medium: "optical",
    temperature: { values: [58], high: 75 },
    rx_power: { values: [1.2, light, 0.9, 1.1], low: -8, high: 6 },
    tx_power: { values: [1.5, 1.4, 1.6, 1.5], low: -4, high: 6 },
  };
  const first = { host: { interval_ms: 2 * MINUTE }, ports: [{ ...name, snapshot: { info, counters: { ...totals } } }] };
  const later = (minute) => ({
    since: at(minute - 1),
    ports: [{ ...name, changes: Object.fromEntries([rise("rx_bits_phy", BITS), rise("rx_corrected_bits_phy", BITS * raw)]) }],
    measurements: minute % 10 ? [] : [{ ...name, module }],
  });
  const batches = Array.from({ length: 61 }, (_, minute) => ({ seq: minute + 1, time: at(minute), ...(minute ? later(minute) : first) }));
  await site.api("ingest", "POST", { version: 1, stream: host, host, sent: new Date(), batches });
}

test("a cable that FEC still covers for is on the worklist, with its rates, its module and its repair", async (t) => {
  const site = await serve();
  await report(site, "gpu1", 1e-10, 1);
  await report(site, "gpu2", 3e-4, -11);
  await report(site, "gpu3", 6e-6, 1);
  await eventually("both findings", async () => (await site.api("links?at_risk=true")).total === 2);
  const page = await visit(t, site);
  await follow(link(page, "Cables"));
  await shows(panel(page, "Replace these before they cost a job"), "gpu2", "Clean the connectors", "gpu3", "near the limit of 1e-5");
  await audit(page);

  await search(page, "sn-gpu2");
  await shows(panel(page, "Cable and modules now"), "Past its limit", "3e-4", "DR4-400", "-11.0");
  await audit(page);
});
