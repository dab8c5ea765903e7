// One loaded model, and the work of each call on it.

import { codeOf, WeftlmError } from "../error.ts";
import type { BlockState, Calibrated, Calls, ModelInfo, Progress, Shared } from "../protocol.ts";
import type { Storage } from "../storage/storage.ts";
import type { Answer, Device, IndexProgress, Problem } from "../types.ts";
import { BlockStore } from "./blocks.ts";
import type { Environment } from "./environment.ts";
import { SchemaGuides } from "./extras.ts";
import { StoredKbs } from "./kbs.ts";
import { loadModel } from "./models.ts";
import { AssetReader, call, type Engine, type Host, startBuild, toJson } from "./wasm.ts";

const DEFAULT_THREADS = 4;
const MAX_THREADS = 64;
const KB_EDITS = ["kb.add", "kb.update", "kb.remove"];

/** The call being served. */
export interface Turn {
  update(update: Calls[keyof Calls]["update"]): void;
  /** Lets messages in, and rejects if the call must stop or give way. */
  pause(): Promise<void>;
  /** Throws if so. */
  check(): void;
}

/** How far an index got before it gave way. */
export interface IndexState {
  from: number;
  writtenBytes: number;
  revision?: number;
}

export class Session {
  readonly info: ModelInfo;
  readonly #engine: Engine;
  readonly #turn: Turn;
  readonly #assets: AssetReader;
  readonly #storage: Storage | null;
  readonly #blocks: BlockStore;
  readonly #kbs: StoredKbs;
  readonly #schemas: SchemaGuides;
  /** Counts calls that may have edited a graph. */
  #revision = 0;

  static async load(
    input: Calls["load"]["input"],
    environment: Environment,
    turn: Turn,
    spawn: (count: number, shared: Shared) => void,
  ): Promise<Session> {
    const { options } = input;
    const assets = new AssetReader(input.assets, environment);
    const threads = await countThreads(input.threads, options.device, environment);
    const build = await startBuild(assets, threads, (shared) => spawn(threads, shared));
    const storage = input.storage === false ? null : await environment.openStorage(input.storage);
    const blocks = new BlockStore(storage);
    const host: Host = {
      report: (progress) => turn.update({ phase: "load", ...JSON.parse(progress) }),
      pause: () => turn.pause(),
      get: (name) => blocks.get(name),
      put: (name, record) => blocks.put(name, record),
    };
    const shared = {
      storage,
      environment,
      check: turn.check,
      onProgress: (progress: Progress) => turn.update(progress),
    };
    const [engine, stored] = await loadModel({
      ...shared,
      location: input.model,
      quant: options.quant,
      load: (source) => build.load(source, toJson(options), host),
    });
    try {
      if (input.embedder) {
        const load = (source: object) =>
          engine.loadEmbedder(source, toJson({ device: options.device }));
        await loadModel({ ...shared, location: input.embedder, quant: undefined, load });
      }
      blocks.saves =
        storage !== null && (environment.savesBlocksByDefault || input.storage !== undefined);
      await call(engine, "useStore", blocks.saves);
      return new Session(
        engine,
        { ...(await call(engine, "info")), storage: stored },
        turn,
        assets,
        storage,
        blocks,
      );
    } catch (error) {
      engine.free();
      throw error;
    }
  }

  constructor(
    engine: Engine,
    info: ModelInfo,
    turn: Turn,
    assets: AssetReader,
    storage: Storage | null,
    blocks: BlockStore,
  ) {
    this.info = info;
    this.#engine = engine;
    this.#turn = turn;
    this.#assets = assets;
    this.#storage = storage;
    this.#blocks = blocks;
    this.#kbs = new StoredKbs(engine, storage);
    this.#schemas = new SchemaGuides(engine, assets);
  }

  async run({ request, graph, kb, schema }: Calls["run"]["input"]): Promise<Answer> {
    const engine = this.#engine;
    const guide = schema === undefined ? undefined : await this.#schemas.guide(schema);
    try {
      if (kb !== undefined) await this.#kbs.refresh(kb);
      this.#blocks.published = graph?.published;
      await this.#calibrated(() => call(engine, "start", request, graph?.id, kb));
      if (guide) await engine.constrain((taken?: number) => guide.allowed(taken));
      for (;;) {
        const step = await call(engine, "step");
        if (step.kind === "done") return step.answer;
        this.#turn.update(step);
        await this.#turn.pause();
      }
    } finally {
      await call(engine, "cancel");
      guide?.free();
      // A full disk costs a later question time, but must not cost this one its answer.
      await this.#blocks.settle();
    }
  }

  async index(
    { graph, like }: Calls["index"]["input"],
    state: IndexState,
  ): Promise<Calls["index"]["output"]> {
    if (!this.#storage) throw new WeftlmError("io", "there is no storage here to index into");
    if (state.revision !== this.#revision)
      Object.assign(state, { from: 0, revision: this.#revision });
    this.#blocks.published = graph.published;
    const indexing = call(
      this.#engine,
      "graph.index",
      graph.id,
      { ...like, question: "" },
      state.from,
    );
    // Even if it gave way: the next call would not tell of writes that failed.
    const { parts } = await indexing.finally(async () => {
      const { failure, bytes } = await this.#blocks.settle();
      state.writtenBytes += bytes;
      if (failure) throw failure;
    });
    return { parts, writtenBytes: state.writtenBytes };
  }

  async states({ graph, like }: Calls["states"]["input"]): Promise<BlockState[]> {
    this.#blocks.published = graph.published;
    const parts = await call(this.#engine, "graph.states", graph.id, { ...like, question: "" });
    const [stored, blocks] = [await this.#blocks.names(), new Map<string, BlockState>()];
    for (const { id, key, isInMemory } of parts) {
      const { key: earlier, isEncoded } = blocks.get(id) ?? { key: "", isEncoded: true };
      blocks.set(id, {
        id,
        key: earlier + key.slice(0, 16),
        isEncoded: isEncoded && (isInMemory || stored.has(key)),
      });
    }
    return [...blocks.values()];
  }

  async openKb({ id, name }: Calls["openKb"]["input"]): Promise<null> {
    await this.#kbs.open(id, name);
    return null;
  }

  async checkKb(id: number): Promise<Problem[]> {
    await this.#kbs.refresh(id);
    const problems = await call(this.#engine, "kb.overruled", id);
    const overruled = new Set(problems.map((problem) => problem.id));
    const facts = (await call(this.#engine, "kb.list", id)).filter(
      (fact) => !overruled.has(fact.id),
    );
    for (const [done, fact] of facts.entries()) {
      const problem = await this.#calibrated(() => call(this.#engine, "kb.check", id, fact.id));
      if (problem) problems.push(problem);
      this.#turn.update({ done: done + 1, total: facts.length });
      await this.#turn.pause();
    }
    return problems;
  }

  async forward({ name, args }: Calls["engine"]["input"]): Promise<unknown> {
    const [id, forward] = [args[0] as number, () => call(this.#engine, name, ...(args as []))];
    if (KB_EDITS.includes(name)) return this.#kbs.edit(id, forward);
    if (name === "kb.dispose") this.#kbs.forget(id);
    if (name.startsWith("kb.")) await this.#kbs.refresh(id);
    if (/^graph\.(?!search|export|create|preview)/.test(name)) this.#revision++;
    return forward();
  }

  free() {
    this.#schemas.free();
    this.#engine.free();
  }

  /** Fetches the model's calibration if `work` turns out to need it. */
  async #calibrated<T>(work: () => Promise<T>): Promise<T> {
    return work().catch(async (error) => {
      const name = this.#assets.has("calibration")
        ? "calibration"
        : (this.info.calibration as Calibrated | null);
      if (codeOf(error) !== "not_calibrated" || !name) throw error;
      await this.#engine.setCalibration(await this.#assets.bytes(name));
      return work();
    });
  }
}

export function noteProgress(state: IndexState, progress: IndexProgress) {
  if (progress.phase === "encoding") state.from = progress.done;
}

async function countThreads(
  wanted: number | undefined,
  device: Device | undefined,
  { cores }: Environment,
) {
  if (wanted !== undefined && !(Number.isInteger(wanted) && wanted >= 1 && wanted <= MAX_THREADS)) {
    throw new WeftlmError(
      "invalid_request",
      `threads is ${wanted}; it must be from 1 to ${MAX_THREADS}`,
    );
  }
  if (cores === 1 || device === "gpu") return 1;
  const adapter =
    device === "cpu" ? null : await globalThis.navigator?.gpu?.requestAdapter().catch(() => null);
  return adapter && !adapter.info?.isFallbackAdapter
    ? 1
    : (wanted ?? Math.min(cores, DEFAULT_THREADS));
}
