// The entry point for Node and Deno.

import { statSync } from "node:fs";
import { resolve } from "node:path";
import process from "node:process";
import { fileURLToPath, pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import { ownAssets } from "../assets.ts";
import { locate, type ModelSource } from "../client/locate.ts";
import type { Model } from "../client/model.ts";
import {
  importers,
  type LoadModelOptions,
  load as loadOn,
  type Platform,
} from "../client/platform.ts";
import { messageOf } from "../error.ts";
import type { Location } from "../protocol.ts";
import { inProcess } from "../service/service.ts";
import { FolderStorage } from "../storage/folder.ts";
import { StoredData } from "../storage/storage.ts";
import { environment } from "./environment.ts";
import { withGpu } from "./gpu.ts";

export * from "../common.ts";

export interface NodeLoadOptions extends LoadModelOptions {
  /** WebGPU for Node, such as the `webgpu` package makes. The model then runs on this thread. */
  gpu?: object;
}

/** Loads that borrow the globals take turns. */
let lastGpuLoad: Promise<unknown> = Promise.resolve();

function node(): Platform {
  return {
    open(receive) {
      // Flags such as --input-type and --eval would otherwise apply to the worker too.
      const worker = new Worker(new URL("./worker.js", import.meta.url), { execArgv: [] });
      worker.on("message", receive);
      worker.on("error", (error) => receive({ kind: "crash", message: messageOf(error) }));
      return {
        post: (message) => worker.postMessage(message),
        close: () => worker.terminate(),
        setBusy: (isBusy) => (isBusy ? worker.ref() : worker.unref()),
      };
    },
    locate: (model) => locatePath(model) ?? locate(model),
    assets: ownAssets(),
    base: pathToFileURL(`${process.cwd()}/`).href,
  };
}

function locatePath(model: ModelSource): Location | undefined {
  if (typeof model !== "string" && !(model instanceof URL)) return undefined;
  const path = String(model).startsWith("file:") ? fileURLToPath(model) : String(model);
  const found = /^https?:/.test(path) ? undefined : statSync(path, { throwIfNoEntry: false });
  return found && { path: resolve(path), isWhole: found.isFile() };
}

/** Loads a model into a worker thread of its own. An idle model does not keep the process alive. */
export function load(
  model: ModelSource,
  { gpu, ...options }: NodeLoadOptions = {},
): Promise<Model> {
  if (!gpu) return loadOn(node(), model, options);
  const platform = { ...node(), open: inProcess({ ...environment, cores: 1 }) };
  const loading = lastGpuLoad.then(() =>
    withGpu(gpu as GPU, () => loadOn(platform, model, options)),
  );
  lastGpuLoad = loading.catch(() => {});
  return loading;
}

export const { importGraph, importFacts } = importers(node);

/** The models, blocks and KBs in a folder: by default, the user's cache and data folders. */
export function storage(folder?: string): StoredData {
  return new StoredData(async () => new FolderStorage(folder));
}
