// The entry point for edge workers, which have no threads or storage, and run only imported wasm.

import { locate, type ModelSource } from "./client/locate.ts";
import type { Model } from "./client/model.ts";
import {
  importers,
  type LoadModelOptions,
  load as loadOn,
  type Platform,
} from "./client/platform.ts";
import type { CallMessage, OpenChannel } from "./protocol.ts";
import { inProcess } from "./service/service.ts";
// The runtime makes a `WebAssembly.Module` of it.
import simd from "./wasm/simd_bg.wasm";

export * from "./common.ts";

const POLL_MS = 5;
/** A request that has not polled for this long has ended. */
const GONE_MS = 5000;

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

const openService = inProcess({
  cores: 1,
  nextTask: () => sleep(0),
  openStorage: async () => null,
  savesBlocksByDefault: false,
});

/** Timers die with the request that set them, so each call waits on its own, and then starts itself. */
const open: OpenChannel = (receive) => {
  /** When each call that has not ended last polled, in the order made. */
  const calls = new Map<number, number>();
  const service = openService((message) => {
    if (message.kind === "output" || message.kind === "error") calls.delete(message.id);
    receive(message);
  });
  const isFirst = (id: number) =>
    [...calls].find(([, polled]) => Date.now() - polled < GONE_MS)?.[0] === id;
  async function start(message: CallMessage) {
    for (; calls.has(message.id); await sleep(POLL_MS)) {
      calls.set(message.id, Date.now());
      if (!isFirst(message.id)) continue;
      calls.set(message.id, Number.POSITIVE_INFINITY);
      return service.post(message);
    }
  }
  return {
    post(message) {
      if (message.kind === "thread") return;
      if (message.kind === "cancel") {
        calls.delete(message.id);
        return service.post(message);
      }
      calls.set(message.id, Date.now());
      start(message);
    },
    close() {
      calls.clear();
      service.close();
    },
  };
};

function edge(): Platform {
  return { open, locate: (model) => locate(model), assets: { simd } };
}

/** The defaults suit 128 MB of memory: four-bit weights, eight-bit KV, and 8 MiB of it. */
export function load(model: ModelSource, options: LoadModelOptions = {}): Promise<Model> {
  return loadOn(edge(), model, { device: "cpu", quant: "q4", kv: "q8", cacheMb: 8, ...options });
}

export const { importGraph, importFacts } = importers(edge);
