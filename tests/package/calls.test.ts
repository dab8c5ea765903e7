// Loading, streaming, queueing and cancelling.

import { expect } from "vitest";
import type { LoadProgress } from "weftlm";
import { loadModel, test } from "./fixtures.ts";
import { WINDOW } from "./tiny-model.ts";

/** The slow model takes many minutes over this, so a call behind it ends soon only by a cancel. */
const ENDLESS = WINDOW - 100;
const SOON = { timeout: 120_000 };

test("load reports rising progress and describes the model", async ({ sdk, realModel }) => {
  const { info, reports } = await sdk.evaluate(async ({ load }, url) => {
    const reports: LoadProgress[] = [];
    const { info } = await load(url, {
      quant: "q4",
      onProgress: (report) => report.phase === "load" && reports.push(report),
    });
    return { info, reports };
  }, realModel);

  expect(info).toMatchObject({ quant: "q4", layers: 30, window: 8192 });
  const done = reports.map(({ done }) => done);
  expect(new Set(done).size).toBeGreaterThan(2);
  expect(done).toEqual(done.toSorted((a, b) => a - b));
  expect(done.at(-1)).toBe(reports.at(-1)?.total);
});

test("aborting a load rejects it and ends its worker", async ({ sdk, page, tiny }) => {
  await page
    .context()
    .route("**/model.safetensors", () => controller.evaluate((it) => it.abort("enough")));
  const controller = await page.evaluateHandle(() => new AbortController());
  const reason = await sdk.evaluate(
    ({ load }, { url, controller }) =>
      load(url, { signal: controller.signal }).catch((reason) => reason),
    { url: tiny.sound, controller },
  );
  expect(reason).toBe("enough");
  await expect.poll(() => page.workers(), SOON).toEqual([]);
});

test("a stream's pieces add up to its answer, which is what ask gives", async ({ sdk, tiny }) => {
  const model = await loadModel(sdk, tiny.sound, { device: "cpu" });
  const { pieces, streamed, asked } = await model.evaluate(async (model) => {
    const pieces: string[] = [];
    const stream = model.stream("Who?", { maxTokens: 40 });
    for await (const { text } of stream) pieces.push(text);
    return {
      pieces,
      streamed: await stream.answer,
      asked: await model.ask("Who?", { maxTokens: 40 }),
    };
  });

  expect(pieces.length).toBeGreaterThan(1);
  expect(pieces).not.toContain("");
  expect(pieces.join("")).toBe(streamed.text);
  expect(streamed).toMatchObject({
    text: asked.text,
    finishReason: "length",
    usage: { completionTokens: 40 },
  });
});

test("calls made together run in order and get their own answers", async ({ sdk, tiny }) => {
  const model = await loadModel(sdk, tiny.sound, { device: "cpu" });
  const { together, apart } = await model.evaluate(async (model) => {
    const requests = [30, 20, 10].map((maxTokens) => ({
      prompt: `Count to ${maxTokens}`,
      maxTokens,
    }));
    const together: string[] = [];
    await Promise.all(
      requests.map(async (request) => together.push((await model.run(request)).text)),
    );
    const apart: string[] = [];
    for (const request of requests) apart.push((await model.run(request)).text);
    return { together, apart };
  });

  expect(together.map((text) => text.length)).toEqual([30, 20, 10]);
  expect(together).toEqual(apart);
});

test.for(["cpu", "gpu"] as const)(
  "leaving a stream on the %s cancels it",
  SOON,
  async (device, { sdk, tiny }) => {
    const model = await loadModel(sdk, tiny.slow, { device });
    const { before, outcome, after } = await model.evaluate(async (model, maxTokens) => {
      const before = await model.ask("Who?", { maxTokens: 4 });
      const stream = model.stream("Who?", { maxTokens });
      for await (const _ of stream) break;
      const outcome = await stream.answer.catch((error) => error.name);
      return { before, outcome, after: await model.ask("Who?", { maxTokens: 4 }) };
    }, ENDLESS);

    expect(outcome).toBe("AbortError");
    expect(after.text).toBe(before.text);
  },
);

test("a signal cancels running, queued and later calls", SOON, async ({ sdk, tiny }) => {
  const model = await loadModel(sdk, tiny.slow, { device: "cpu" });
  const { reasons, next } = await model.evaluate(async (model, maxTokens) => {
    const controller = new AbortController();
    const options = { maxTokens, signal: controller.signal };
    const running = model.stream("Who?", options);
    const queued = model.ask("Who else?", options);
    await running[Symbol.asyncIterator]().next();
    controller.abort("enough");
    const calls = [running.answer, queued, model.ask("And now?", options)];
    const reasons = await Promise.all(calls.map((call) => call.catch((reason) => reason)));
    return { reasons, next: await model.ask("Who?", { maxTokens: 4 }) };
  }, ENDLESS);

  expect(reasons).toEqual(["enough", "enough", "enough"]);
  expect(next.text).toHaveLength(4);
});

test(
  "dispose rejects running and later calls, and ends the worker",
  SOON,
  async ({ sdk, page, tiny }) => {
    const model = await loadModel(sdk, tiny.slow, { device: "cpu" });
    expect(page.workers()).toHaveLength(1);
    const codes = await model.evaluate(async (model, maxTokens) => {
      const running = model.ask("Who?", { maxTokens }).catch((error) => error.code);
      await model.dispose();
      return Promise.all([running, model.ask("Who?").catch((error) => error.code)]);
    }, ENDLESS);

    expect(codes).toEqual(["disposed", "disposed"]);
    await expect.poll(() => page.workers(), SOON).toEqual([]);
  },
);
