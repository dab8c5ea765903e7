// What the tests share: the browser, the SDK inside it, and models on loopback.

import { mkdtemp, rm, stat, truncate } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { JSHandle, Page } from "playwright-core";
import { test as base } from "vitest";
import type { LoadOptions, Model, Request } from "weftlm";
import { importSdk, openSite, type Sdk, type Site } from "../../scripts/browser.ts";
import { downloadModel, SMALL_MODEL } from "../../scripts/models.ts";
import { writeTinyModel } from "./tiny-model.ts";

/** Small random checkpoints, as folders and as GGUF files. */
export const FAMILIES = join(import.meta.dirname, "..", "fixtures", "families");

export const NOTES = {
  blocks: [
    { id: "warp", text: "The warp runs the length of the cloth." },
    { id: "weft", text: "The weft crosses the warp." },
  ],
  edges: [{ source: "warp", target: "weft" }],
};

interface Fixtures {
  site: Site;
  /** The URLs of the tiny model, of a deep and therefore slow one, and of broken ones. */
  tiny: Record<"sound" | "slow" | "missing" | "truncated" | "unsupported", string>;
  /** The URL of SmolLM2-135M-Instruct. */
  realModel: string;
  page: Page;
  /** The SDK, inside `page`. */
  sdk: JSHandle<Sdk>;
}

export const test = base.extend<Fixtures>({
  site: [
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const site = await openSite();
      await use(site);
      await site.close();
    },
    { scope: "file" },
  ],

  tiny: [
    async ({ site }, use) => {
      const folder = await mkdtemp(join(tmpdir(), "weftlm-models-"));
      await writeTinyModel(join(folder, "sound"));
      await writeTinyModel(join(folder, "slow"), { layers: 64 });
      await writeTinyModel(join(folder, "unsupported"), { modelType: "mamba" });
      await writeTinyModel(join(folder, "truncated"));
      const weights = join(folder, "truncated", "model.safetensors");
      await truncate(weights, (await stat(weights)).size - 1000);

      const { url } = await site.serve(folder);
      await use({
        sound: `${url}sound`,
        slow: `${url}slow`,
        missing: `${url}missing`,
        truncated: `${url}truncated`,
        unsupported: `${url}unsupported`,
      });
      await rm(folder, { recursive: true });
    },
    { scope: "file" },
  ],

  realModel: [
    async ({ site }, use) => use((await site.serve(await downloadModel(SMALL_MODEL))).url),
    { scope: "file" },
  ],

  page: async ({ site }, use) => {
    const page = await site.openPage();
    await use(page);
    await page.context().close();
  },

  sdk: async ({ page }, use) => use(await importSdk(page)),
});

export function loadModel(
  sdk: JSHandle<Sdk>,
  url: string,
  options: LoadOptions,
): Promise<JSHandle<Model>> {
  return sdk.evaluateHandle(
    ({ load }, { url, options }) => load(url, { ...options, storage: false }),
    { url, options },
  );
}

export function run(model: JSHandle<Model>, request: Request) {
  return model.evaluate((model, request) => model.run(request), request);
}
