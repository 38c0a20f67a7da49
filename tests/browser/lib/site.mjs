// Real servers on loopback, and the simulator that feeds them.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { after } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const PROJECT = fileURLToPath(new URL("../../..", import.meta.url));
export const TOKENS = { admin: "browser-tests-admin-token", read: "browser-tests-read-token" };
export const PATIENCE = 120_000;

export const BIN = process.env.BROWSER_BIN ?? path.resolve(PROJECT, process.env.CARGO_TARGET_DIR ?? "target", "debug");
export const scratch = mkdtempSync(path.join(tmpdir(), "fabricwatch-browser-"));
const children = [];

async function stop(child) {
  if (child.kill("SIGKILL")) await once(child, "exit");
}

after(async () => {
  await Promise.all(children.map(stop));
  rmSync(scratch, { recursive: true });
});

/** Resolves once the program logs `ready`. */
export function start(program, args, cwd, ready) {
  const env = {
    FABRICWATCH_ADMIN_TOKEN: TOKENS.admin,
    FABRICWATCH_READ_TOKEN: TOKENS.read,
    FABRICWATCH_TOKEN: TOKENS.admin,
  };
  const child = spawn(path.resolve(BIN, program), args, { cwd, env, stdio: ["ignore", "ignore", "pipe"] });
  children.push(child);
  let log = "";
  return new Promise((resolve, reject) => {
    child.on("error", reject).on("close", () => reject(new Error(`${program} ended:\n${log}`)));
    child.stderr.on("data", (text) => {
      const match = (log += text).match(ready);
      if (match) resolve({ child, match });
    });
  });
}

/** A server with a database of its own. `files` are written to its working folder. */
export async function serve(args = [], files = {}, address = "127.0.0.1:0") {
  const folder = mkdtempSync(path.join(scratch, "server-"));
  for (const [name, text] of Object.entries(files)) writeFileSync(path.join(folder, name), text);
  const listening = /listening on (http:\S+)\n/;
  const { child, match } = await start("fabricwatch", ["serve", "--listen", address, ...args], folder, listening);
  const url = match[1];
  return {
    url,
    stop: () => stop(child),
    /** An object is sent as JSON, and a string as it is. */
    async api(route, method = "GET", body = undefined) {
      const headers = { authorization: `Bearer ${TOKENS.admin}` };
      if (typeof body === "object") [headers["content-type"], body] = ["application/json", JSON.stringify(body)];
      const response = await fetch(`${url}/api/v1/${route}`, { method, headers, body });
      const text = await response.text();
      assert.ok(response.ok, `${method} ${route}: ${response.status} ${text}`);
      return text && JSON.parse(text);
    },
  };
}

export async function eventually(what, probe) {
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await pause(200)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`waited in vain for ${what}`);
}

async function simulate() {
  const site = await serve();
  await start("fabricwatch-sim", ["demo", "--history", "10d", "--server", site.url], scratch, /is loaded/);
  for (const deadline = Date.now() + 3 * PATIENCE; Date.now() < deadline; await pause(1000)) {
    const jobs = (await site.api("jobs?limit=1000")).items;
    if (jobs.every((job) => job.verdict)) return { ...site, jobId: (name) => jobs.find((it) => it.name === name).id };
  }
  throw new Error("the server did not judge every simulated job");
}

let simulated;

/** The demo's cluster with ten days of history, still reporting. All walks share it. */
export const demo = () => (simulated ??= simulate());
