import { test } from "node:test";
import { demo } from "../lib/site.mjs";
import { audit, button, follow, link, panel, shows, visit } from "../lib/visitor.mjs";

test("an incident is opened from the overview, acknowledged and silenced", async (t) => {
  const page = await visit(t, await demo());
  await follow(panel(page, "Firing incidents").getByRole("row").filter({ hasText: "sim09" }).getByRole("link"));
  await shows(panel(page, "To copy"), "--exclude=", "sim09");
  await audit(page);

  await page.getByPlaceholder("Who is on it").fill("<b>On it</b>");
  await follow(button(page, "Acknowledge"));
  await shows(page.locator("main"), "<b>On it</b>");
  await page.getByText("Silence for a time").click();
  await page.getByLabel("Why").fill("Swapping the cable");
  await follow(button(page, "Silence"));

  await follow(link(page, "Incidents"));
  await shows(panel(page, "Silences"), "sim09", "Swapping the cable");
  await audit(page);
  await follow(page.getByRole("link", { name: "Receivers and deliveries" }));
  await shows(page.locator("main"), "Nobody is notified of incidents");
  await audit(page);
});
