// The page, used as a person would use it.

import type { Page } from "playwright-core";
import { expect } from "vitest";
import exampleGraph from "../../examples/graph.json" with { type: "json" };
import { test } from "./fixtures.ts";

async function visit(page: Page, model: string) {
  await page.goto(new URL(`?${new URLSearchParams({ model })}`, page.url()).href);
}

async function press(page: Page, name: string) {
  await page.getByRole("button", { name }).click();
}

/** Presses a button that stays disabled while it works, and waits for it to come back. */
async function pressAndWait(page: Page, name: string) {
  await press(page, name);
  await page.getByRole("button", { name, disabled: false }).waitFor({ timeout: 0 });
}

async function usage(page: Page, name: string): Promise<number> {
  return Number(await page.getByRole("row", { name }).getByRole("cell").textContent());
}

test("the real model answers from the example graph on the CPU, then from its cache", async ({
  page,
  realModel,
}) => {
  await visit(page, realModel);
  await page.getByLabel("Device").selectOption("cpu");
  await pressAndWait(page, "Load");
  expect(await page.textContent("#load-status")).toContain("Running on the CPU");

  await pressAndWait(page, "Ask");
  const answer = await page.textContent("#answer");
  expect(answer).toContain("Mara Voss");
  expect(await page.textContent("#ask-status")).toBe("Done.");
  expect(await usage(page, "Tokens from the cache")).toBe(0);

  const ids = await page.locator("#attention th").allTextContents();
  expect(ids.toSorted()).toEqual(exampleGraph.blocks.map(({ id }) => id).toSorted());
  const shares = await page.locator("#attention td").allTextContents();
  expect(shares.reduce((sum, share) => sum + Number.parseFloat(share), 0)).toBeCloseTo(100, 0);

  await pressAndWait(page, "Ask");
  expect(await page.textContent("#answer")).toBe(answer);
  expect(await usage(page, "Tokens from the cache")).toBeGreaterThan(
    await usage(page, "Tokens computed"),
  );
});

test("the automatic choice takes only a hardware GPU, and says why", async ({ page, tiny }) => {
  await visit(page, tiny.sound);
  const inSoftware = await page.evaluate(
    async () => (await navigator.gpu.requestAdapter())?.info.isFallbackAdapter,
  );
  await pressAndWait(page, "Load");
  expect(await page.textContent("#load-status")).toMatch(
    inSoftware ? /^Running on the CPU.*software/ : /^Running on the GPU/,
  );
});

test("Stop ends a run, and the page can ask again", async ({ page, tiny }) => {
  await visit(page, tiny.sound);
  await pressAndWait(page, "Load");
  const long = { blocks: [{ id: "long", text: "word ".repeat(6000) }] };
  await page.getByLabel("Graph").fill(JSON.stringify(long));
  await press(page, "Ask");
  await page.getByText("Reading: ").waitFor();
  await press(page, "Stop");
  expect(await page.textContent("#ask-status")).toBe("Stopped.");

  await page.getByLabel("Graph").clear();
  await pressAndWait(page, "Ask");
  expect(await usage(page, "Answer tokens")).toBe(256);
});

test("the page explains bad input, and shows markup as text", async ({ page, tiny }) => {
  await visit(page, tiny.missing);
  await pressAndWait(page, "Load");
  expect(await page.textContent("#load-error")).toContain("model_not_found");

  await page.getByLabel("Hugging Face name").fill(tiny.sound);
  await pressAndWait(page, "Load");
  expect(await page.textContent("#load-error")).toBe("");

  await page.getByLabel("Graph").fill("{");
  await pressAndWait(page, "Ask");
  expect(await page.textContent("#ask-error")).toContain("the graph is not JSON");

  const id = "<b>bold</b>";
  await page.getByLabel("Graph").fill(JSON.stringify({ blocks: [{ id, text: "Text." }] }));
  await pressAndWait(page, "Ask");
  expect(await page.textContent("#ask-error")).toBe("");
  expect(await page.textContent("#attention th")).toBe(id);
});
