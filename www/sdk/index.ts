// The entry point for browsers.

import { ownAssets } from "./assets.ts";
import { locate, type ModelSource } from "./client/locate.ts";
import type { Model } from "./client/model.ts";
import {
  importers,
  type LoadModelOptions,
  load as loadOn,
  type Platform,
} from "./client/platform.ts";
import { openOpfs } from "./storage/opfs.ts";
import { StoredData } from "./storage/storage.ts";

export * from "./common.ts";

function browser(): Platform {
  const base = globalThis.document?.baseURI ?? location.href;
  return {
    open(receive) {
      const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
      worker.onmessage = ({ data }) => receive(data);
      // The event has no message when the worker's script could not be fetched.
      worker.onerror = ({ message = "its worker did not load" }) =>
        receive({ kind: "crash", message });
      return { post: (message) => worker.postMessage(message), close: () => worker.terminate() };
    },
    locate: (model) => locate(model, base),
    assets: ownAssets(),
    base,
  };
}

/** Loads a model into a worker of its own. */
export function load(model: ModelSource, options: LoadModelOptions = {}): Promise<Model> {
  return loadOn(browser(), model, options);
}

export const { importGraph, importFacts } = importers(browser);

/** The models, blocks and KBs that this origin has stored. */
export function storage(): StoredData {
  return new StoredData(openOpfs);
}
