// What agents would have sent from the hosts of `smallFabric` in the last hour.

import { guid } from "./topology.mjs";

const MINUTE = 60_000;

/** `read` gives, for a minute from 0 to 60, the port's errors and state. It gives nothing once the agent has stopped. */
export async function report(site, number, read = () => ({})) {
  const [now, host, lid, batches] = [Date.now(), `node${number}`, 10 + number, []];
  const at = (minute) => new Date(now - (60 - minute) * MINUTE);
  for (let minute = 0, before = 0; minute <= 60 && read(minute); minute++) {
    const { errors = 0, state = "active" } = read(minute);
    const info = { state, link_layer: "infiniband", guid: `0x${guid(lid)}`, lid };
    const changes = errors > before ? { symbol_error: [before, errors] } : {};
    const ports = [{ device: "mlx5_0", port: 1, changes, snapshot: { info, counters: { symbol_error: errors } } }];
    const first = { host: { interval_ms: 2 * MINUTE } };
    batches.push({ seq: minute + 1, time: at(minute), ports, ...(minute ? { since: at(minute - 1) } : first) });
    before = errors;
  }
  await site.api("ingest", "POST", { version: 1, stream: host, host, sent: new Date(), batches });
}

/** node1 is clean, node2 counts errors, node3's link is down, and node4's agent has stopped. */
export async function reportFourHosts(site) {
  await report(site, 1);
  await report(site, 2, (minute) => ({ errors: minute < 40 ? 0 : 4200 }));
  await report(site, 3, (minute) => ({ state: minute < 50 ? "active" : "down" }));
  await report(site, 4, (minute) => minute < 30 && {});
}
