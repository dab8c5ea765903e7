// Runs the engine's benchmark in headless Chromium and prints its report as JSON.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import type { BenchOptions, LoadOptions } from "weftlm";
import { benchPackage } from "./bench-package.ts";
import { importSdk, openSite } from "./browser.ts";
import { downloadModel, SMALL_MODEL } from "./models.ts";

const { values: flags } = parseArgs({
  options: {
    model: { type: "string", default: SMALL_MODEL },
    device: { type: "string", default: "cpu" },
    quant: { type: "string", default: "q8" },
    "prompt-tokens": { type: "string" },
    "decode-tokens": { type: "string" },
    threads: { type: "string" },
    package: { type: "boolean" },
    runs: { type: "string" },
    blocks: { type: "string" },
  },
});

// The engine checks all these values, and has the defaults of the counts.
const count = (flag: string | undefined) => (flag === undefined ? undefined : Number(flag));
const loadOptions = {
  device: flags.device,
  quant: flags.quant,
  threads: count(flags.threads) ?? 1,
  storage: false,
} as LoadOptions;
const benchOptions: BenchOptions = {
  promptTokens: count(flags["prompt-tokens"]),
  decodeTokens: count(flags["decode-tokens"]),
  runs: count(flags.runs),
  blocks: count(flags.blocks),
};

const folder = existsSync(flags.model) ? resolve(flags.model) : await downloadModel(flags.model);
console.log(JSON.stringify(await (flags.package ? benchPackage(folder) : benchEngine()), null, 2));

async function benchEngine() {
  const site = await openSite();
  try {
    const sdk = await importSdk(await site.openPage(`${site.server.url}?isolated`));
    return await sdk.evaluate(
      async ({ load }, { url, loadOptions, benchOptions }) =>
        (await load(url, loadOptions)).bench(benchOptions),
      { url: (await site.serve(folder)).url, loadOptions, benchOptions },
    );
  } finally {
    await site.close();
  }
}
