// The whole API, in Node.

import { execFileSync } from "node:child_process";
import { mkdtemp, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import {
  type ChatMessage,
  importFacts,
  importGraph,
  load,
  type Model,
  storage,
} from "../../dist/node/index.js";
import { downloadModel, SMALL_MODEL } from "../../scripts/models.ts";
import { serveFolder } from "../../scripts/serve.ts";
import { FAMILIES, NOTES } from "./fixtures.ts";
import { writeTinyModel } from "./tiny-model.ts";

let folder: string;
let smol: Model;

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "weftlm-node-"));
  await writeTinyModel(join(folder, "tiny"), { layers: 16 });
  const embedder = await downloadModel("sentence-transformers/all-MiniLM-L6-v2");
  smol = await load(await downloadModel(SMALL_MODEL), { embedder, storage: join(folder, "smol") });
});

afterAll(async () => {
  await smol.dispose();
  await rm(folder, { recursive: true });
});

async function loadTiny(storage: string | false) {
  const model = await load(join(folder, "tiny"), { storage: storage && join(folder, storage) });
  onTestFinished(() => model.dispose());
  return model;
}

const manyNotes = (count: number) => ({
  blocks: Array.from({ length: count }, (_, at) => ({
    id: `n${at}`,
    text: `Note topic${at}. ${"Some words. ".repeat(12)}`,
  })),
});

test("answers follow a graph's edits, and a failed edit changes nothing", async () => {
  const { graph: imported } = await importGraph("examples/graph.json");
  const graph = await smol.graph(imported);
  const question = "Who leads the Lantern project?";
  expect((await smol.ask(question, { graph, maxTokens: 32 })).text).toContain("Mara Voss");
  await graph.replace({ blocks: [] });
  await graph.putBlock({ id: "a", text: "The Lantern project is led by Odile Marsh." });
  await graph.putBlock({ id: "b", text: "Odile Marsh keeps bees." });
  await graph.addEdge({ source: "b", target: "a" });
  await expect(graph.addEdge({ source: "c", target: "a" })).rejects.toMatchObject({
    code: "unknown_block",
  });
  await expect(graph.putBlock({ id: "c" } as never)).rejects.toMatchObject({
    code: "invalid_graph",
  });
  expect((await smol.ask(question, { graph, maxTokens: 32 })).text).toContain("Odile Marsh");
  expect((await graph.search("bees"))[0]).toMatchObject({ id: "b", rank: 1 });
  await graph.removeBlock("b");
  expect(await graph.export()).toMatchObject({ blocks: [{ id: "a" }], edges: [] });
  await expect((await loadTiny(false)).ask("Who?", { graph })).rejects.toThrow("another model");
  await graph.dispose();
  await expect(smol.ask(question, { graph })).rejects.toThrow("disposed");
});

test("answers follow a stored KB's edits, with a trace", async () => {
  const facts = await smol.openKb("places");
  const [id = ""] = await facts.add({ subject: "France", relation: "capital", object: "Quill" });
  await facts.update(id, { object: "Port Ely" });
  await expect(facts.update(id, { object: "" })).rejects.toMatchObject({ code: "invalid_fact" });
  const request = { prompt: "The capital of France is", facts, maxTokens: 3, trace: true };
  expect(await smol.run(request)).toMatchObject({
    text: " Port Ely",
    facts: [{ id }],
    trace: [{ token: " Port", withoutFacts: " Paris" }, { token: " E" }, { token: "ly" }],
  });
  expect(await importFacts(join(folder, "smol", "kbs", "places.kb"))).toEqual(await facts.list());
  await facts.add({ subject: "france", relation: "capital", object: "Arden" });
  expect(await facts.check()).toEqual([{ kind: "contradiction", id, other: "2" }]);
  await Promise.all([facts.remove(id), facts.remove("2")]);
  expect((await smol.run(request)).text).toMatch(/^ Paris/);
});

test("text is tokenised, scored and embedded", async () => {
  expect(await smol.tokenize("Hello world")).toEqual([19556, 905]);
  expect((await smol.score(" Oslo", { prompt: "The capital of Norway is" })).greedy).toEqual([
    true,
  ]);
  const [[text, expected]] = JSON.parse(await readFile("tests/fixtures/embeddings.json", "utf8"));
  const [vector] = await smol.embed([text]);
  expect([...(vector ?? []).slice(0, 32)]).toEqual(
    expected.map((value: number) => expect.closeTo(value, 2)),
  );
  await expect((await loadTiny(false)).embed(["a"])).rejects.toThrow("without an embedder");
});

test("chat completions are what ask gives, streamed or not", async () => {
  const messages: ChatMessage[] = [
    { role: "system", content: "Be brief." },
    { role: "user", content: "My name is Odile." },
    { role: "assistant", content: "Hello." },
    { role: "user", content: [{ type: "text", text: "What is my name?" }] },
  ];
  const history = [{ question: "My name is Odile.", answer: "Hello." }];
  const asked = await smol.ask("What is my name?", { system: "Be brief.", history, maxTokens: 5 });
  const { completions } = smol.chat;
  expect(await completions.create({ model: "m", messages, max_tokens: 5 })).toMatchObject({
    object: "chat.completion",
    model: "m",
    choices: [
      { message: { role: "assistant", content: asked.text }, finish_reason: asked.finishReason },
    ],
    usage: {
      prompt_tokens: asked.usage.promptTokens,
      completion_tokens: asked.usage.completionTokens,
    },
  });
  const chunks = [];
  const streamed = {
    messages,
    max_tokens: 5,
    stream: true,
    stream_options: { include_usage: true },
  } as const;
  for await (const chunk of await completions.create(streamed)) chunks.push(chunk);
  expect(chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join("")).toBe(asked.text);
  expect(chunks[0]?.choices[0]?.delta.role).toBe("assistant");
  expect(chunks.slice(-2)).toMatchObject([
    { choices: [{ finish_reason: asked.finishReason }] },
    { choices: [], usage: {} },
  ]);
  await expect(completions.create({ messages, n: 2 } as never)).rejects.toThrow(
    "n is not supported",
  );
  await expect(completions.create({ messages: messages.slice(0, 3) })).rejects.toThrow(
    "last message",
  );
});

test("even a random model's answers fit a schema", async () => {
  const model = await load(join(FAMILIES, "qwen2.gguf"), { storage: false });
  onTestFinished(() => model.dispose());
  const properties = {
    age: { type: "integer", minimum: 3, maximum: 17 },
    tags: { type: "array", items: { enum: ["é", "b"] }, minItems: 2, maxItems: 2 },
  };
  const schema = {
    type: "object",
    properties,
    required: ["age", "tags"],
    additionalProperties: false,
  };
  for (const seed of [1, 2, 3, 4]) {
    const { choices } = await model.chat.completions.create({
      messages: [{ role: "user", content: "Who?" }],
      temperature: 2,
      seed,
      response_format: { type: "json_schema", json_schema: { name: "person", schema } },
    });
    const tag = expect.stringMatching(/^[éb]$/);
    const age = expect.toSatisfy((age) => Number.isInteger(age) && age >= 3 && age <= 17);
    expect(JSON.parse(choices[0]?.message.content ?? "")).toEqual({ age, tags: [tag, tag] });
  }
  await expect(model.ask("Who?", { schema: { type: "colour" } })).rejects.toMatchObject({
    code: "invalid_request",
  });
  expect((await model.ask("Who?", { maxTokens: 3 })).usage.completionTokens).toBeGreaterThan(0);
});

test("indexing gives way to a question, can be aborted, and leaves nothing to encode", async () => {
  const model = await loadTiny("index");
  const graph = await model.graph(manyNotes(120));
  const aborter = new AbortController();
  await expect(
    graph.index({ signal: aborter.signal, onProgress: () => aborter.abort("enough") }),
  ).rejects.toBe("enough");

  const events: string[] = [];
  let asking: Promise<unknown> | undefined;
  const onProgress = ({ done }: { done: number }) => {
    if (done > 0) asking ??= model.ask("Who?", { maxTokens: 2 }).then(() => events.push("asked"));
  };
  expect(await graph.index({ onProgress }).finally(() => events.push("indexed"))).toMatchObject({
    parts: 120,
  });
  await asking;
  expect(events).toEqual(["asked", "indexed"]);
  const again = await loadTiny("index");
  expect(await (await again.graph(manyNotes(120))).index()).toMatchObject({ writtenBytes: 0 });

  // The folder is the user's, and may hold their own things.
  const [stored, own] = [storage(join(folder, "index")), join(folder, "index", "models", "mine")];
  await writeTinyModel(own);
  expect(await stored.list()).toMatchObject([{ kind: "blocks" }]);
  await stored.clear({ kbs: true });
  expect([await stored.list(), await readdir(own)]).toEqual([
    [],
    expect.arrayContaining(["config.json"]),
  ]);
});

test.for(["q8", "q4"] as const)(
  "a visitor fetches only the published %s blocks that a question reads",
  async (quant) => {
    const [docs, site] = [join(folder, "notes.json"), join(folder, `site-${quant}`)];
    await writeFile(docs, JSON.stringify(manyNotes(60)));
    const flags = [
      "--model",
      join(folder, "tiny"),
      "--device",
      "cpu",
      "--quant",
      quant,
      "--docs",
      docs,
    ];
    execFileSync("target/debug/weftlm", ["index", ...flags, "--store", site, "--publish"], {
      stdio: "pipe",
    });
    const [record = ""] = await readdir(site);
    expect((await stat(join(site, record))).mode).toBe((await stat(docs)).mode);
    const server = await serveFolder(site);
    const model = await load(join(folder, "tiny"), { quant, storage: false });
    onTestFinished(async () => void (await Promise.all([server.close(), model.dispose()])));

    const graph = await model.graph(await (await fetch(`${server.url}graph.json`)).json(), {
      blocks: server.url,
    });
    const { blocks, usage } = await model.ask("topic7?", { graph, maxTokens: 1, budget: 600 });
    expect(usage.computedTokens).toBe("topic7?".length + 1 + "assistant:".length);
    // Besides the blocks: the graph, and the prefix.
    expect(server.requests).toHaveLength(blocks.length + 2);
    await model.ask("Private?", { graph: NOTES, maxTokens: 1 });
    expect(server.requests).toHaveLength(blocks.length + 2);
  },
);
