// Saves a picture of each page of a running server, at a desktop's and a phone's width, light and dark.

import path from "node:path";
import { parseArgs } from "node:util";
import { DESKTOP, launch, PHONE, THEMES } from "./lib/chromium.mjs";

const USAGE = "usage: screenshots.mjs --server URL --token TOKEN --out DIR [--only PATH...]";
const PAGES = [
  "/",
  "/fabric?view=time",
  "/fabric?view=switches",
  "/fabric?view=tiers",
  "/jobs",
  "/cables",
  "/incidents",
  "/receivers",
  "/diagnose",
  "/search?q=1",
];
// Of each of these, the first that another page links to is shown.
const DETAILS = ["/jobs/", "/links/", "/hosts/", "/switches/", "/incidents/"];

function readArguments() {
  const text = { type: "string" };
  const options = { server: text, token: text, out: text, only: { ...text, multiple: true } };
  try {
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    const token = values.token ?? process.env.FABRICWATCH_TOKEN;
    if (!values.server || !token || !values.out) throw new Error("--server, --token and --out are required");
    return { ...values, server: values.server.replace(/\/$/, ""), token, only: [...(values.only ?? []), ...positionals] };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
}

async function shoot(page, file) {
  for (const viewport of [DESKTOP, PHONE]) {
    await page.setViewportSize(viewport);
    for (const colorScheme of THEMES) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${file}-${viewport.width}-${colorScheme}.png`, fullPage: true });
    }
    const excess = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    if (excess > 0) console.error(`  scrolls sideways by ${excess} px at ${viewport.width} px`);
  }
}

const { server, token, out, only } = readArguments();
const browser = await launch();
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  await page.goto(`${server}/login`);
  await page.locator("[name=token]").fill(token);
  const [answer] = await Promise.all([page.waitForResponse(`${server}/login`), page.keyboard.press("Enter")]);
  if (answer.status() >= 400) throw new Error(`the server answered the token with ${answer.status()}`);
  await page.waitForURL(`${server}/`);
  page.on("console", (message) => message.type() === "error" && console.error(`  console: ${message.text()}`));
  page.on("pageerror", (error) => console.error(`  script: ${error.message}`));

  const targets = only.length ? only : [...PAGES];
  const wanted = new Set(only.length ? [] : DETAILS);
  for (const target of targets) {
    const status = (await page.goto(server + target)).status();
    const name = (target.slice(1) || "overview").replace(/[^\w]+/g, "-").slice(0, 80);
    const file = path.join(out, name);
    console.log(`${status} ${target}: ${file}-*.png`);
    if (status >= 400) process.exitCode = 1;
    await shoot(page, file);
    const links = await page.locator("main a[href]").evaluateAll((all) => all.map((it) => it.getAttribute("href")));
    for (const prefix of wanted) {
      const found = links.map((it) => new URL(it, page.url()).href).find((it) => it.startsWith(server + prefix));
      if (found && wanted.delete(prefix)) targets.push(found.slice(server.length).split("#")[0]);
    }
  }
} finally {
  await browser.close();
}
