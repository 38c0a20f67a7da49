// A logged-in browser tab that fails its test on a console error or a request outside the site.

import assert from "node:assert/strict";
import { after } from "node:test";
import axe from "axe-core";
import { DESKTOP, launch, PHONE, THEMES } from "./chromium.mjs";
import { PATIENCE, TOKENS } from "./site.mjs";

let browser;
after(async () => (await browser)?.close());

/**
 * `expected` matches the console errors that the test brings about, such as a refusal's status. `elsewhere` is another
 * site that the tab may go to. With a null `role` it is not logged in.
 */
export async function visit(t, site, { role = "admin", expected, elsewhere, ...options } = {}) {
  const permissions = ["clipboard-read", "clipboard-write"];
  browser ??= launch();
  const context = await (await browser).newContext({ baseURL: site.url, viewport: DESKTOP, permissions, ...options });
  context.setDefaultTimeout(PATIENCE / 4);
  const faults = [];
  context.on("console", (message) => {
    if (message.type() === "error" && !expected?.test(message.text())) faults.push(`console: ${message.text()}`);
  });
  context.on("weberror", (error) => faults.push(`script: ${error.error().message}`));
  context.on("dialog", (dialog) => {
    faults.push(`dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  await context.route(
    (url) => !url.href.startsWith(`${site.url}/`) && url.origin !== elsewhere,
    (route) => {
      faults.push(`request outside the site: ${route.request().url()}`);
      return route.abort();
    },
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const page = await context.newPage();
  if (!role) return page;
  await page.goto(`${site.url}/login`);
  await page.locator("[name=token]").fill(TOKENS[role]);
  await leave(page, () => page.keyboard.press("Enter"));
  return page;
}

/** Does something that loads another page, and waits for that page. */
export const leave = (page, act) => Promise.all([page.waitForEvent("load"), act()]);

export const follow = (locator) => leave(locator.page(), () => locator.first().click());

export const link = (within, name) => within.getByRole("link", { name, exact: true });

export const button = (within, name) => within.getByRole("button", { name, exact: true });

export const panel = (page, title) =>
  page.locator("section", { has: page.getByRole("heading", { level: 2, name: title }) });

export async function search(page, text) {
  await page.getByRole("searchbox").fill(text);
  await leave(page, () => page.keyboard.press("Enter"));
}

/** Each of `wanted` is a pattern, or text as it stands. */
export async function shows(locator, ...wanted) {
  const text = (await locator.first().innerText()).replace(/\s+/g, " ");
  for (const each of wanted) {
    assert.ok(each.test?.(text) ?? text.includes(each), `${locator.page().url()} lacks ${each}: ${text.slice(0, 1500)}`);
  }
}

/** The page has no serious axe finding and does not scroll sideways, at either width, light or dark. */
export async function audit(page) {
  await page.evaluate(axe.source);
  const faults = [];
  for (const [viewport, themes] of [
    [PHONE, THEMES.slice(0, 1)],
    [DESKTOP, THEMES],
  ]) {
    await page.setViewportSize(viewport);
    const excess = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    if (excess > 0) faults.push(`${viewport.width} px: scrolls sideways by ${excess} px`);
    for (const colorScheme of themes) {
      await page.emulateMedia({ colorScheme });
      const violations = await page.evaluate(async () => {
        return (await window.axe.run({ resultTypes: ["violations"], preload: false })).violations;
      });
      for (const { id, nodes } of violations.filter(({ impact }) => ["serious", "critical"].includes(impact))) {
        const [{ html, failureSummary }] = nodes;
        faults.push(`${viewport.width} px, ${colorScheme}: ${id} ×${nodes.length} at ${html}: ${failureSummary}`);
      }
    }
  }
  assert.ok(faults.length === 0, [page.url(), ...faults].join("\n"));
}
