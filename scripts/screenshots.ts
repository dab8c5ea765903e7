// Pictures of every view of the page, wide and on a dark phone: `tsx scripts/screenshots.ts FOLDER`.

import { join } from "node:path";
import { openSite } from "./browser.ts";
import { downloadModel, SMALL_MODEL } from "./models.ts";
import { askPage, loadPage, press } from "./page.ts";

const SCREENS = {
  phone: { width: 390, height: 800, colorScheme: "dark" },
  wide: { width: 1280, height: 800, colorScheme: "light" },
} as const;

const site = await openSite();
try {
  const page = await site.openPage(site.pageUrl);
  async function shoot(name: string, ready: string) {
    await page.locator(ready).first().waitFor({ timeout: 100_000 });
    for (const [screen, { colorScheme, ...size }] of Object.entries(SCREENS)) {
      await page.setViewportSize(size);
      await page.emulateMedia({ colorScheme });
      await page.waitForTimeout(400);
      await page.screenshot({
        path: join(process.argv[2] ?? ".", `${name}-${screen}.png`),
        fullPage: true,
      });
    }
  }
  const openTab = (name: string) => page.getByRole("tab", { name }).click();

  await shoot("first", "canvas");
  await loadPage(
    page,
    site.pageUrl,
    `${(await site.serve(join(await downloadModel(SMALL_MODEL), ".."))).url}SmolLM2-135M-Instruct`,
  );
  await askPage(page, "On which days does the ferry sail?");
  await askPage(page, "Who leads the Lantern project?");
  await page
    .locator(".log article")
    .last()
    .getByRole("button", { name: "Mar", exact: true })
    .first()
    .click();
  await shoot("attention", ".words");
  await openTab("Mask");
  await page.getByRole("button", { name: "Open the source Lantern project" }).last().click();
  await shoot("mask", ".mask");
  await openTab("own entries");
  await shoot("entries", ".entries");
  await openTab("Compare");
  await press(page, "Shuffle the notes and ask");
  await shoot("compare", ".compare");
  await page.getByLabel("Open workspace").selectOption("realm");
  await openTab("Facts");
  await askPage(page, "What is the capital of Veldmark?");
  await shoot("facts", ".without:not(:text('Answering…'))");
} finally {
  await site.close();
}
