// What a browser keeps: models, downloads, blocks and KBs.

import { mkdtemp, readFile, rm, stat, truncate, utimes, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { expect } from "vitest";
import { importSdk } from "../../scripts/browser.ts";
import type { Server } from "../../scripts/serve.ts";
import { test as base, NOTES } from "./fixtures.ts";
import { writeTinyModel } from "./tiny-model.ts";

const MIB = 1 << 20;

/** Its weights are about 14 MiB, which is several segments. */
const test = base.extend<{ host: Server & { folder: string; weights: string } }>({
  host: async ({ site }, use) => {
    const folder = await mkdtemp(join(tmpdir(), "weftlm-model-"));
    await writeTinyModel(folder, { layers: 100 });
    const server = await site.serve(folder);
    await use(Object.assign(server, { folder, weights: join(folder, "model.safetensors") }));
    await rm(folder, { recursive: true });
  },
});

/** Loads the model on a new visit, and asks about some notes. */
async function visit(page: Page, url: string) {
  await page.reload();
  return (await importSdk(page)).evaluate(
    async ({ load }, { url, graph }) => {
      const phases = new Set<string>();
      try {
        const model = await load(url, {
          device: "cpu",
          onProgress: ({ phase }) => phases.add(phase),
        });
        const { logprobs, usage } = await model.score(" no", { question: "Who?", graph });
        await model.dispose();
        return { stored: model.info.storage, phases: [...phases].sort(), logprobs, usage };
      } catch (error) {
        return { error: `${(error as { code: string }).code}: ${(error as Error).message}` };
      }
    },
    { url, graph: NOTES },
  );
}

async function kinds(page: Page) {
  const items = await (await importSdk(page)).evaluate(({ storage }) => storage().list());
  return items.map(({ kind }) => kind);
}

function downloadsOf({ requests }: Server) {
  return requests.filter(({ method, path }) => method === "GET" && path === "/model.safetensors");
}

test("after a reload, even offline, nothing is downloaded and no block is encoded", async ({
  page,
  host,
}) => {
  const first = await visit(page, host.url);
  expect(first).toMatchObject({
    stored: "saved",
    phases: ["download", "load"],
    usage: { cachedTokens: 0 },
  });
  host.faults.isDown = true;
  const second = await visit(page, host.url);
  expect(second).toMatchObject({ stored: "found", phases: ["load"], logprobs: first.logprobs });
  // One token for each byte of the question and the template's end.
  expect(second.usage?.computedTokens).toBe("Who?".length + 1 + "assistant:".length);

  expect(await kinds(page)).toEqual(["model", "blocks"]);
  await (await importSdk(page)).evaluate(({ storage }) => storage().clear());
  expect(await kinds(page)).toEqual([]);
  expect((await visit(page, host.url)).error).toMatch(/^io: could not fetch/);
});

test.for([
  ["goes on where it stopped", {}, false],
  ["starts again if the server ignores ranges", { ignoresRange: true }, false],
  ["starts again if the file has changed", {}, true],
] as const)(
  "a download that is cut short fails, is not kept as a model, and %s",
  async ([, faults, changes], { page, site, host }) => {
    host.faults.cutAt = 9 * MIB;
    expect((await visit(page, host.url)).error).toMatch(
      /^io: the download of .*model.safetensors stopped at byte \d+/,
    );
    expect(await kinds(page)).toEqual(["download"]);
    if (changes) await changeWeights(host.weights);
    host.faults = faults;
    const retried = await visit(page, host.url);
    const ranges = downloadsOf(host).map(({ range }) => range);
    expect(ranges).toEqual([undefined, `bytes=${8 * MIB}-`, ...(changes ? [undefined] : [])]);
    expect(retried).toMatchObject({
      stored: "saved",
      logprobs: (await visit(await site.openPage(), host.url)).logprobs,
    });
    expect(await kinds(page)).toEqual(["model", "blocks"]);
  },
);

async function changeWeights(path: string) {
  await writeFile(path, (await readFile(path)).fill(0, MIB, 2 * MIB));
  await utimes(path, new Date(0), new Date(0));
}

test("a file that is truncated on the server is not kept, and a retry succeeds", async ({
  page,
  host,
}) => {
  const whole = await readFile(host.weights);
  await truncate(host.weights, (await stat(host.weights)).size - 1000);
  expect((await visit(page, host.url)).error).toMatch(
    /^model_damaged: model.safetensors is truncated/,
  );
  expect(await kinds(page)).toEqual([]);
  await writeFile(host.weights, whole);
  expect((await visit(page, host.url)).stored).toBe("saved");
});

test("a stored model is fetched again if it is damaged, or has changed at its URL", async ({
  page,
  host,
}) => {
  const first = await visit(page, host.url);
  await page.evaluate(async () => {
    const root = await (await navigator.storage.getDirectory()).getDirectoryHandle("weftlm");
    for await (const model of (await root.getDirectoryHandle("models")).values()) {
      for await (const file of (model as FileSystemDirectoryHandle).values()) {
        if (!file.name.endsWith("-0")) continue;
        const writable = await (file as FileSystemFileHandle).createWritable({
          keepExistingData: true,
        });
        await writable.write({ type: "write", position: 500_000, data: "bits" });
        await writable.close();
      }
    }
  });
  expect(await visit(page, host.url)).toMatchObject({ stored: "saved", logprobs: first.logprobs });
  await changeWeights(host.weights);
  expect((await visit(page, host.url)).logprobs).not.toEqual(first.logprobs);
});

test("with the quota full, a model runs without being stored", async ({ page, site, host }) => {
  const session = await page.context().newCDPSession(page);
  await session.send("Storage.overrideQuotaForOrigin", {
    origin: new URL(page.url()).origin,
    quotaSize: MIB,
  });
  const { logprobs } = await visit(await site.openPage(), host.url);
  expect(await visit(page, host.url)).toMatchObject({ stored: "none", logprobs });
  expect(await kinds(page)).not.toContain("model");
});

test("two tabs download a model once, and lose none of each other's facts", async ({
  page,
  host,
}) => {
  const tabs = [page, await page.context().newPage()];
  const addFacts = async (tab: Page, number: number) => {
    await tab.goto(page.url());
    return (await importSdk(tab)).evaluateHandle(
      async ({ load }, { url, number }) => {
        const kb = await (await load(url, { device: "cpu" })).openKb("My facts/1");
        for (let at = 0; at < 20; at++)
          await kb.add({ subject: `tab ${number}`, relation: `r${at}`, object: "x" });
        return kb;
      },
      { url: host.url, number },
    );
  };
  const url = page.url();
  await tabs[1]?.goto(url);
  for (const kb of await Promise.all(tabs.map(addFacts))) {
    expect(
      await kb.evaluate(async (kb) => new Set((await kb.list()).map(({ id }) => id)).size),
    ).toBe(40);
  }
  expect(downloadsOf(host)).toHaveLength(1);
  const left = await (await importSdk(page)).evaluate(async ({ storage }) => {
    await storage().clear();
    return storage().list();
  });
  expect(left).toMatchObject([{ kind: "kb", name: "My facts/1" }]);
});
