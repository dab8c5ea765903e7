import { expect } from "vitest";
import type { LoadOptions, Request } from "weftlm";
import { loadModel, run, test } from "./fixtures.ts";
import { WINDOW } from "./tiny-model.ts";

const sound: Request = { prompt: "Hello", maxTokens: 4 };

const badLoads: {
  model: "missing" | "truncated" | "unsupported" | "sound";
  options?: object;
  code: string;
  cause: string;
}[] = [
  { model: "missing", code: "model_not_found", cause: "config.json" },
  { model: "truncated", code: "model_damaged", cause: "model.safetensors" },
  { model: "unsupported", code: "unsupported_model", cause: "mamba" },
  { model: "sound", options: { quant: "q3" }, code: "invalid_request", cause: "q3" },
];

test.for(badLoads)(
  "a load fails with $code, and the next one works",
  async ({ model, options, code, cause }, { sdk, tiny }) => {
    const failure = await sdk.evaluate(
      ({ load, WeftlmError }, { url, options }) =>
        load(url, options).catch(
          (error) => error instanceof WeftlmError && { code: error.code, message: error.message },
        ),
      { url: tiny[model], options: options as LoadOptions },
    );
    expect(failure).toEqual({ code, message: expect.stringContaining(cause) });

    const { text } = await run(await loadModel(sdk, tiny.sound, { device: "cpu" }), sound);
    expect(text).toHaveLength(4);
  },
);

const badRequests: { request: Request; code: string; cause: string }[] = [
  {
    request: {
      ...sound,
      graph: { blocks: [{ id: "a", text: "A" }], edges: [{ source: "ghost", target: "a" }] },
    },
    code: "unknown_block",
    cause: "ghost",
  },
  { request: { prompt: "word ".repeat(WINDOW / 4) }, code: "prompt_too_long", cause: `${WINDOW}` },
  { request: { ...sound, positions: "spiral" as never }, code: "invalid_request", cause: "spiral" },
];

test.for(badRequests)(
  "a request fails with $code, and the model goes on working",
  async ({ request, code, cause }, { sdk, tiny }) => {
    const model = await loadModel(sdk, tiny.sound, { device: "cpu" });
    const before = await run(model, sound);

    const failure = await sdk.evaluate(
      ({ WeftlmError }, { model, request }) =>
        model
          .run(request)
          .catch(
            (error) => error instanceof WeftlmError && { code: error.code, message: error.message },
          ),
      { model, request },
    );
    expect(failure).toEqual({ code, message: expect.stringContaining(cause) });
    expect((await run(model, sound)).text).toBe(before.text);
  },
);

test("a stream throws its error into the loop, and rejects its answer", async ({ sdk, tiny }) => {
  const model = await loadModel(sdk, tiny.sound, { device: "cpu" });
  const codes = await model.evaluate(async (model) => {
    const stream = model.stream("Who?", {
      graph: { blocks: [], edges: [{ source: "a", target: "b" }] },
    });
    const firstPiece = stream[Symbol.asyncIterator]().next();
    return Promise.all(
      [firstPiece, stream.answer].map((result) => result.catch((error) => error.code)),
    );
  });
  expect(codes).toEqual(["unknown_block", "unknown_block"]);
});

test("options that cannot reach the worker fail with invalid_request", async ({ sdk, tiny }) => {
  const model = await loadModel(sdk, tiny.sound, { device: "cpu" });
  const code = await model.evaluate((model) =>
    model.ask("Who?", { graph: new Proxy({ blocks: [] }, {}) }).catch((error) => error.code),
  );
  expect(code).toBe("invalid_request");
});

test("a worker that cannot start fails with crashed", async ({ sdk, page, tiny }) => {
  await page.context().route("**/worker.js", (route) => route.abort());
  const code = await sdk.evaluate(
    ({ load }, url) => load(url).catch((error) => error.code),
    tiny.sound,
  );
  expect(code).toBe("crashed");
});

test("a browser with no WebGPU at all uses the CPU", async ({ sdk, page, tiny }) => {
  await page.context().route("**/*.wasm", async (route) => {
    await page.workers()[0]?.evaluate("delete WorkerNavigator.prototype.gpu");
    await route.continue();
  });
  const model = await loadModel(sdk, tiny.sound, {});
  expect(await model.evaluate(({ info }) => info.device.reason)).toBe("there is no WebGPU adapter");
});

test("a download that fails gives io", async ({ sdk, page, tiny }) => {
  await page.context().route("**/model.safetensors", (route) => route.fulfill({ status: 503 }));
  const failure = await sdk.evaluate(
    ({ load }, url) => load(url).catch(({ code, message }) => ({ code, message })),
    tiny.sound,
  );
  expect(failure).toEqual({
    code: "io",
    message: expect.stringMatching(/model\.safetensors.*503/),
  });
});
