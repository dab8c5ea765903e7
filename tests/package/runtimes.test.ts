// The package in Deno, in Node with WebGPU, and under workerd.

import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { downloadModel, SMALL_MODEL } from "../../scripts/models.ts";
import { serveFolder } from "../../scripts/serve.ts";
import { startWorker } from "../../scripts/workerd.ts";
import { FAMILIES, NOTES } from "./fixtures.ts";

/** It never disposes of the CPU's model, so it ends only if an idle model lets it. */
function program(setUp: string) {
  return `import { load } from "weftlm";
    ${setUp}
    const results = [];
    for (const options of [{ device: "cpu" }, { device: "gpu", ...extra }]) {
      const model = await load(${JSON.stringify(join(FAMILIES, "qwen3.gguf"))}, { storage: false, ...options });
      const { logprobs } = await model.score(" The weft.", { question: "Who?", graph: ${JSON.stringify(NOTES)} });
      results.push({ kind: model.info.device.kind, logprobs });
      if (options.device === "gpu") await model.dispose();
    }
    console.log(JSON.stringify(results));`;
}

// Dawn keeps a process alive for as long as its GPU object lives.
const DAWN = `import { create, globals } from "webgpu";
  Object.assign(globalThis, globals);
  const extra = { gpu: create([]) };`;

test.for([
  [
    "Deno",
    "node_modules/.bin/deno",
    ["eval", "--unstable-webgpu", "--no-lock", program("const extra = {};")],
  ],
  ["Node", process.execPath, ["--input-type=module", "--eval", `${program(DAWN)} process.exit();`]],
] as const)("in %s, WebGPU scores text as the CPU does", async ([, command, args]) => {
  const { stdout } = await promisify(execFile)(command, args, {
    env: { ...process.env, DENO_NO_UPDATE_CHECK: "1" },
  });
  const [cpu, gpu] = JSON.parse(stdout);
  expect(cpu.kind).toBe("cpu");
  expect(gpu).toEqual({
    kind: "gpu",
    logprobs: cpu.logprobs.map((value: number) => expect.closeTo(value, 1)),
  });
});

test("the example worker answers two visitors at once under workerd", async () => {
  const models = await serveFolder(await downloadModel(SMALL_MODEL));
  const worker = await startWorker(models.url);
  onTestFinished(async () => void (await Promise.all([worker.close(), models.close()])));
  const ask = async (question: string) => (await fetch(`${worker.url}?q=${question}`)).json();
  const answers = await Promise.all(
    ["Who leads the Lantern project?", "Where does Mara Voss live?"].map(ask),
  );
  expect(answers).toMatchObject([
    { text: expect.stringContaining("Mara Voss") },
    { text: expect.stringContaining("Tromsø") },
  ]);
  // The first of these ends while the second is still being answered.
  const later = await Promise.all(["Who leads the Lantern project?", "Tell me a story."].map(ask));
  expect(later).toMatchObject([{ text: answers[0].text }, { text: expect.stringMatching(/\w/) }]);
});
