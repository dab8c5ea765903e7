// The modules that are fetched only when they are used: the importers, and JSON schemas.

import { messageOf, WeftlmError } from "../error.ts";
import type { Calls, JsonSchema } from "../protocol.ts";
import * as importing from "../wasm/import.js";
import * as schemas from "../wasm/schema.js";
import type { Environment } from "./environment.ts";
import { AssetReader, call, type Engine, toJson } from "./wasm.ts";

/** The importers' own limit, checked here before anything is read. */
const MAX_IMPORT_BYTES = 2 ** 30;

export async function importFiles(
  { as, files: source, assets }: Calls["import"]["input"],
  environment: Environment,
): Promise<Calls["import"]["output"]> {
  importing.initSync({ module: await new AssetReader(assets, environment).module("import") });
  const { wants } = importing.Importer;
  const unreadable = (error: unknown): never => {
    throw new WeftlmError("io", `cannot read the files: ${messageOf(error)}`);
  };
  const all =
    typeof source === "string"
      ? await environment.files?.walk(source, wants).catch(unreadable)
      : source;
  if (!all)
    throw new WeftlmError("invalid_request", "there are no paths here; give the files themselves");
  const files = all.filter(({ path }) => wants(path));
  const bytes = files.reduce((sum, { content }) => sum + content.size, 0);
  if (bytes > MAX_IMPORT_BYTES) {
    const code = as === "graph" ? "invalid_graph" : "invalid_fact";
    throw new WeftlmError(code, `the files reach ${bytes} bytes; the limit is ${MAX_IMPORT_BYTES}`);
  }
  const importer = new importing.Importer();
  try {
    for (const { path, content } of files) {
      importer.add(path, new Uint8Array(await content.arrayBuffer().catch(unreadable)));
    }
    return JSON.parse(importer[as]());
  } finally {
    importer.free();
  }
}

export class SchemaGuides {
  readonly #engine: Engine;
  readonly #assets: AssetReader;
  #vocabulary: schemas.Vocabulary | undefined;

  constructor(engine: Engine, assets: AssetReader) {
    this.#engine = engine;
    this.#assets = assets;
  }

  /** The caller frees it. */
  async guide(schema: JsonSchema): Promise<schemas.Guide> {
    if (!this.#vocabulary) {
      schemas.initSync({ module: await this.#assets.module("schema") });
      const [tokenizer, [endToken = 0]] = await call(this.#engine, "vocabulary");
      this.#vocabulary = refusing(
        "unsupported_model",
        "tokenizer",
        () => new schemas.Vocabulary(tokenizer, endToken),
      );
    }
    const vocabulary = this.#vocabulary;
    return refusing("invalid_request", "schema", () => vocabulary.guide(toJson(schema)));
  }

  free() {
    this.#vocabulary?.free();
  }
}

function refusing<T>(code: WeftlmError["code"], what: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof WebAssembly.RuntimeError) throw error;
    throw new WeftlmError(code, `the ${what} cannot guide an answer: ${messageOf(error)}`);
  }
}
