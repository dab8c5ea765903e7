// WebGPU against the CPU, both from the wasm build.

import { expect } from "vitest";
import type { Graph, Positions, Request } from "weftlm";
import { loadModel, run, test } from "./fixtures.ts";

/** The backends differ by the order of their sums, and by how that rounds the f16 KV. */
const TOLERANCE = 0.005;

/** A cycle, a chain, an isolated block and an empty one. The long block spans several pages. */
const graph: Graph = {
  blocks: [
    { id: "warp", text: "The warp runs the length of the cloth. ".repeat(4) },
    { id: "weft", text: "The weft crosses the warp." },
    { id: "shuttle", text: "A shuttle carries the weft from side to side." },
    { id: "dye", text: "Indigo is blue." },
    { id: "blank", text: "" },
  ],
  edges: [
    { source: "warp", target: "weft" },
    { source: "weft", target: "warp" },
    { source: "weft", target: "shuttle" },
  ],
};
const plain: Request = { prefix: "Notes: ", prompt: "What crosses the warp?" };
const continuation = " The weft, carried by a shuttle.";
const layouts: Positions[] = ["packed", "shared", "distance", "sequential"];

function largestDifference(left: number[] = [], right: number[] = []): number {
  expect(left.length).toBeGreaterThan(0);
  expect(right).toHaveLength(left.length);
  return Math.max(...left.map((value, index) => Math.abs(value - (right[index] as number))));
}

test("WebGPU scores text as the CPU does, with and without a graph", async ({ sdk, tiny }) => {
  const gpu = await loadModel(sdk, tiny.sound, { device: "gpu", quant: "none" });
  const cpu = await loadModel(sdk, tiny.sound, { device: "cpu", quant: "none" });
  expect(await gpu.evaluate(({ info }) => info.device.kind)).toBe("gpu");
  expect(await cpu.evaluate(({ info }) => info.device.kind)).toBe("cpu");

  const requests: Request[] = [
    plain,
    { ...plain, graph: { blocks: graph.blocks } },
    ...layouts.map((positions) => ({ ...plain, graph, positions })),
  ];
  const scores: number[][] = [];
  for (const request of requests) {
    const { logprobs = [] } = await run(cpu, { ...request, continuation });
    const onGpu = await run(gpu, { ...request, continuation });
    expect(logprobs).toHaveLength(continuation.length);
    expect(largestDifference(onGpu.logprobs, logprobs)).toBeLessThan(TOLERANCE);
    // Agreement means something only if the tolerance can tell these requests apart.
    for (const other of scores)
      expect(largestDifference(other, logprobs)).toBeGreaterThan(2 * TOLERANCE);
    scores.push(logprobs);
  }
});

test.for(["none", "q8", "q4"] as const)(
  "WebGPU writes what the CPU writes from a graph, with quant %s",
  async (quant, { sdk, tiny }) => {
    const request: Request = { ...plain, graph, maxTokens: 12 };
    const onGpu = await run(await loadModel(sdk, tiny.sound, { device: "gpu", quant }), request);
    const onCpu = await run(await loadModel(sdk, tiny.sound, { device: "cpu", quant }), request);

    expect(onCpu.text).toHaveLength(12);
    expect(onGpu.text).toBe(onCpu.text);
    expect(onGpu.usage).toEqual(onCpu.usage);
    expect(onGpu.blocks.map(({ id }) => id)).toEqual(onCpu.blocks.map(({ id }) => id));
    const [gpuShares, cpuShares] = [onGpu, onCpu].map(({ blocks }) =>
      blocks.map(({ attention }) => attention),
    );
    expect(largestDifference(gpuShares, cpuShares)).toBeLessThan(TOLERANCE);
  },
);

test("WebGPU continues a prompt with the real model as the CPU does", async ({
  sdk,
  realModel,
}) => {
  const request: Request = { prompt: "1, 2, 3,", maxTokens: 3 };
  const onCpu = await run(await loadModel(sdk, realModel, { device: "cpu" }), request);
  const onGpu = await run(await loadModel(sdk, realModel, { device: "gpu" }), request);

  expect(onCpu.text).toBe(" 4,");
  expect(onGpu.text).toBe(onCpu.text);
});
