// Which of the package's files a page fetches.

import { readFile } from "node:fs/promises";
import { expect } from "vitest";
import { importSdk } from "../../scripts/browser.ts";
import { FAMILIES, NOTES, test } from "./fixtures.ts";

test.for([
  ["", "relaxed", /1 thread$/],
  ["?isolated", "threads", /3 threads$/],
] as const)(
  "the page /%s runs the %s build, and fetches no other",
  async ([query, build, device], { site, tiny }) => {
    const page = await site.openPage(site.server.url + query);
    const urls: string[] = [];
    page.context().on("request", (request) => urls.push(request.url()));
    const [own, plain] = await (await importSdk(page)).evaluate(
      async ({ load }, { url, graph }) => {
        const results = [];
        // The last stands for a browser with neither feature.
        for (const options of [{ threads: 3 }, { threads: 1, assets: { relaxed: undefined } }]) {
          const model = await load(url, { device: "cpu", storage: false, ...options });
          const { logprobs } = await model.score(" The weft.", { question: "Who?", graph });
          results.push({ device: model.info.device.name, logprobs });
          await model.dispose();
        }
        return results;
      },
      { url: tiny.sound, graph: NOTES },
    );
    expect(own?.device).toMatch(device);
    expect(own?.logprobs).toEqual(plain?.logprobs.map((value) => expect.closeTo(value, 2)));
    const others = urls.filter((url) => !url.startsWith(tiny.sound) && !url.endsWith(".js"));
    expect(others).toEqual(
      [build, "simd"].map((name) => `${site.server.url}weftlm/wasm/${name}_bg.wasm`),
    );
    await expect.poll(() => page.workers(), { timeout: 60_000 }).toEqual([]);
  },
);

test("the wasm can be served from elsewhere, and a GGUF file given as a File or a URL", async ({
  sdk,
  site,
}) => {
  const [copy, models] = [await site.serve("dist"), await site.serve(FAMILIES)];
  const texts = await sdk.evaluate(
    async ({ load }, { assets, url, bytes }) => {
      const texts = [];
      for (const source of [url, new File([Uint8Array.from(bytes)], "mine.gguf")]) {
        texts.push(
          (await (await load(source, { assets })).run({ prompt: "It's", maxTokens: 8 })).text,
        );
      }
      return texts;
    },
    {
      assets: copy.url,
      url: `${models.url}qwen3.gguf`,
      bytes: [...(await readFile(`${FAMILIES}/qwen3.gguf`))],
    },
  );
  expect(texts).toEqual([expect.stringMatching(/./), texts[0]]);
  expect(copy.requests.map(({ path }) => path)).toContain("/wasm/relaxed_bg.wasm");
});

test("a page imports files, and answers by a fact and a schema on the real model", async ({
  sdk,
  realModel,
}) => {
  const result = await sdk.evaluate(async ({ load, importFacts, importGraph }, url) => {
    const notes = [new File(["See [[b]] and [[c]]."], "a.md"), new File(["Bees."], "b.md")];
    const facts = await importFacts(
      new File(["subject;relation;object\r\nPeru;capital;Port Ely"], "facts.csv"),
    );
    const model = await load(url, { device: "cpu", storage: false });
    const schema = {
      type: "object",
      properties: { yes: { type: "boolean" } },
      required: ["yes"],
      additionalProperties: false,
    };
    return {
      imported: await importGraph(notes),
      answer: await model.ask("What is the capital of Peru?", { facts, maxTokens: 4 }),
      json: JSON.parse((await model.ask("Is snow cold?", { schema })).text),
    };
  }, realModel);
  expect(result).toMatchObject({
    imported: { graph: { edges: [{ source: "b.md", target: "a.md" }] }, missingLinks: 1 },
    answer: { text: expect.stringMatching(/^Port Ely/), facts: [{ id: "1" }] },
    json: { yes: expect.any(Boolean) },
  });
});
