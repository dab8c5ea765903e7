// How a model's name becomes files. These run in Node, against a stand-in for `fetch`.

import { afterEach, expect, test, vi } from "vitest";
import { HUB, locate } from "../../www/sdk/client/locate.ts";
import { Downloads } from "../../www/sdk/service/download.ts";

afterEach(() => vi.unstubAllGlobals());

function open(url: string, init: ResponseInit) {
  vi.stubGlobal("fetch", async () => new Response(new Uint8Array(1), init));
  return new Downloads(null, () => {}).open(url, false);
}

test.for([
  ["HuggingFaceTB/SmolLM2-1.7B", `${HUB}HuggingFaceTB/SmolLM2-1.7B/resolve/main/`, false],
  ["owner/name/q4/small.gguf", `${HUB}owner/name/resolve/main/q4/small.gguf`, true],
  ["http://localhost:8000/small", "http://localhost:8000/small/", false],
  ["/models/small/", "http://localhost/models/small/", false],
  ["./small", "http://localhost/app/small/", false],
  ["models/small.gguf", "http://localhost/app/models/small.gguf", true],
] as const)("%s is %s", ([model, url, isWhole]) => {
  expect(locate(model, "http://localhost/app/index.html")).toEqual({ url, isWhole });
});

test("a 401 means a missing file on the Hub, and is an error elsewhere", async () => {
  expect(await open(`${HUB}owner/name/resolve/main/config.json`, { status: 401 })).toBeNull();
  await expect(open("http://localhost/config.json", { status: 401 })).rejects.toThrow("401");
});

test("an app's page in place of a file means that the file is missing", async () => {
  const headers = { "content-type": "text/html; charset=utf-8" };
  expect(await open("http://localhost/config.json", { headers })).toBeNull();
});
