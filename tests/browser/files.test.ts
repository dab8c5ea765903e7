// How a model's name becomes files. These run in Node, against a stand-in for `fetch`.

import { afterEach, expect, test, vi } from "vitest";
import { hubFolder, modelFolder, openFile } from "../../www/sdk/files.ts";

const PAGE = "http://localhost/app/index.html";
const FOLDER = "http://localhost/model/";

afterEach(() => vi.unstubAllGlobals());

function answerWith(init: ResponseInit) {
  const fetch = vi.fn(async (_: URL) => new Response(new Uint8Array(1), init));
  vi.stubGlobal("fetch", fetch);
  return fetch;
}

test.for([
  ["HuggingFaceTB/SmolLM2-1.7B", "https://huggingface.co/HuggingFaceTB/SmolLM2-1.7B/resolve/main/"],
  ["http://localhost:8000/small", "http://localhost:8000/small/"],
  ["/models/small/", "http://localhost/models/small/"],
  ["./small", "http://localhost/app/small/"],
] as const)("%s is the folder %s", ([model, folder]) => {
  expect(modelFolder(model, PAGE)).toBe(folder);
});

test("a 401 means a missing file on the Hub, and is an error elsewhere", async () => {
  answerWith({ status: 401 });
  expect(await openFile(hubFolder("owner/name"), "config.json")).toBeNull();
  await expect(openFile(FOLDER, "config.json")).rejects.toThrow("401");
});

test("an app's page in place of a file means that the file is missing", async () => {
  answerWith({ headers: { "content-type": "text/html; charset=utf-8" } });
  expect(await openFile(FOLDER, "config.json")).toBeNull();
});

test("a shard's name cannot lead out of the model's folder", async () => {
  const fetch = answerWith({});
  await openFile(FOLDER, "//localhost:9/shard");
  expect(fetch.mock.lastCall?.[0].href).toBe(`${FOLDER}%2F%2Flocalhost%3A9%2Fshard`);
});
