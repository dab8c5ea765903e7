// Steps through the demo page, for its tests and its pictures.

import type { Page } from "playwright-core";

const PATIENT = { timeout: 200_000 };

export function press(page: Page, name: string): Promise<void> {
  return page.getByRole("button", { name, exact: true }).click(PATIENT);
}

export async function loadPage(page: Page, url: string, model: string) {
  await page.goto(`${url}?model=${model}`);
  await page.getByLabel("Device").selectOption("cpu");
  await press(page, "Load");
  await page.getByRole("button", { name: "Change model" }).waitFor(PATIENT);
}

/** Returns the whole answer. */
export async function askPage(page: Page, question: string): Promise<string> {
  const turn = page.locator(".log article").nth(await page.locator(".log article").count());
  await page.getByLabel("Question").fill(question);
  await press(page, "Ask");
  await turn.locator(".usage").waitFor(PATIENT);
  return (await turn.locator(".answer").textContent()) ?? "";
}
