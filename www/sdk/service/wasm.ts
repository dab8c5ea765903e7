// The wasm modules: choosing a build, starting it, and calling its engine.

import type { EngineCalls } from "../engine-calls.ts";
import { messageOf, WeftlmError } from "../error.ts";
import type { AssetName, Assets, Shared } from "../protocol.ts";
import * as relaxed from "../wasm/relaxed.js";
import * as simd from "../wasm/simd.js";
import * as threaded from "../wasm/threads.js";
import type { Environment } from "./environment.ts";

/** A model's files, as the engine reads them. Without a name, `open` asks for a whole model. */
export interface Source {
  open(name?: string): Promise<{ next(): Promise<Uint8Array | null> } | null>;
  /** Whether the engine is to give `pack` the loaded model, piece by piece. */
  packs: boolean;
  pack(piece: Uint8Array): Promise<void>;
}

export interface Host {
  /** Progress, as JSON. */
  report(progress: string): void;
  /** Rejects in order to end the work. */
  pause(): Promise<void>;
  get(name: string): Promise<Uint8Array | null>;
  put(name: string, record: Uint8Array): Promise<void>;
}

export type Engine = simd.Engine;
export type Build = Pick<typeof simd, "load">;

/** A function that returns `i8x16.relaxed_swizzle` of its argument and itself. */
const RELAXED_PROBE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 96, 1, 123, 1, 123, 3, 2, 1, 0, 10, 11, 1, 9, 0, 32, 0, 32,
  0, 253, 128, 2, 11,
];

export async function call<Name extends keyof EngineCalls>(
  engine: Engine,
  name: Name,
  ...args: Parameters<EngineCalls[Name]>
): Promise<ReturnType<EngineCalls[Name]>> {
  return JSON.parse(await engine.call(name, toJson(args)));
}

export function toJson(value: unknown): string {
  const checked = (name: string, item: unknown) => {
    // JSON would turn it into null, and so into a default.
    if (typeof item === "number" && !Number.isFinite(item)) {
      throw new RangeError(`${name} is ${item}; it must be a finite number`);
    }
    return typeof item === "string" ? item.toWellFormed() : item;
  };
  try {
    return JSON.stringify(value, checked);
  } catch (error) {
    throw new WeftlmError("invalid_request", messageOf(error));
  }
}

/** The package's own files. Each is fetched when it is first needed. */
export class AssetReader {
  readonly #assets: Assets;
  readonly #environment: Environment;

  constructor(assets: Assets, environment: Environment) {
    this.#assets = assets;
    this.#environment = environment;
  }

  has(name: AssetName): boolean {
    return this.#assets[name] !== undefined;
  }

  async bytes(name: AssetName): Promise<Uint8Array<ArrayBuffer>> {
    const asset = this.#assets[name];
    if (asset instanceof ArrayBuffer) return new Uint8Array(asset);
    if (typeof asset !== "string")
      throw new WeftlmError("invalid_request", `give "${name}" in the option assets`);
    try {
      const { files } = this.#environment;
      if (files && asset.startsWith("file:")) return Uint8Array.from(await files.readUrl(asset));
      const response = await fetch(asset);
      if (!response.ok) throw new Error(`HTTP status ${response.status}`);
      return new Uint8Array(await response.arrayBuffer());
    } catch (error) {
      throw new WeftlmError("io", `could not fetch ${asset}: ${messageOf(error)}`);
    }
  }

  async module(name: AssetName): Promise<WebAssembly.Module> {
    const asset = this.#assets[name];
    if (asset instanceof WebAssembly.Module) return asset;
    return WebAssembly.compile(await this.bytes(name)).catch((error) => {
      throw new WeftlmError("io", `${asset} is not wasm that runs here: ${messageOf(error)}`);
    });
  }
}

/** Starts the fastest build that runs here. `spawn` has the client start the threads' workers. */
export async function startBuild(
  assets: AssetReader,
  threads: number,
  spawn: (shared: Shared) => void,
): Promise<Build> {
  if (threads > 1 && assets.has("threads")) {
    const module = await assets.module("threads");
    // A phone may refuse to set aside the addresses that shared memory needs.
    const started = await threaded.default({ module_or_path: module }).catch(() => null);
    if (started) {
      spawn({ module, memory: started.memory });
      threaded.startPool(threads);
      return threaded;
    }
  }
  const isRelaxed = assets.has("relaxed") && WebAssembly.validate(Uint8Array.from(RELAXED_PROBE));
  const build = isRelaxed ? relaxed : simd;
  build.initSync({ module: await assets.module(isRelaxed ? "relaxed" : "simd") });
  return build;
}

/** Never returns. */
export function runThread(shared: Shared) {
  threaded.initSync(shared);
  threaded.runThread();
}
