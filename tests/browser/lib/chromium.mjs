// Starts the system's Chromium: the program that CHROMIUM names, or the first on PATH.

import { existsSync } from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";

export const DESKTOP = { width: 1280, height: 900 };
export const PHONE = { width: 390, height: 844 };
export const THEMES = ["light", "dark"];

export function launch() {
  const folders = process.env.PATH.split(path.delimiter);
  const candidates = ["chromium", "chromium-browser"].flatMap((name) => folders.map((it) => path.join(it, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("there is no chromium on PATH: run scripts/install test, or set CHROMIUM");
  // Playwright itself turns off the browser's updates, sync and other background traffic.
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--no-proxy-server"] });
}
