// The messages between a model's public face and the service that owns its engine.

import type { EngineCalls } from "./engine-calls.ts";
import type { WeftlmErrorCode } from "./error.ts";
import type * as core from "./types.ts";

export type Calibrated = `SmolLM2-${"135M" | "360M" | "1.7B"}-Instruct`;
export type AssetName =
  "simd" | "relaxed" | "threads" | "import" | "schema" | "calibration" | Calibrated;
/** A URL, or the content. */
export type Asset = string | WebAssembly.Module | ArrayBuffer;
export type Assets = Partial<Record<AssetName, Asset>>;

/** Opens one of a model's files, or resolves to null if there is none. */
export type OpenFile = (name: string) => Promise<ReadableStream<Uint8Array> | null>;

/** Where a model is. A whole one is a single file, and any other a folder. */
export type Location = { isWhole: boolean } & (
  | { url: string }
  | { path: string }
  | { blobs: Record<string, Blob> }
  | { open: OpenFile }
);

/** Bytes of the file being downloaded, or weights that have been read. */
export type Progress = core.LoadProgress & { phase: "download" | "load" };

export type JsonSchema = Record<string, unknown>;

export interface ImportedGraph {
  graph: core.Graph;
  /** Links that were skipped because they lead nowhere. */
  missingLinks: number;
}

export interface ModelInfo extends core.ModelInfo {
  /** Whether the weights were in storage before this load, are there now, or are not kept. */
  storage: "found" | "saved" | "none";
}

export interface BlockState {
  id: string;
  /** It changes when, and only when, an edit invalidates the block's KV. */
  key: string;
  /** Whether all of it is in memory or in storage. */
  isEncoded: boolean;
}

export type ImportFile = { path: string; content: Pick<Blob, "size" | "arrayBuffer"> };

/** A graph that the service holds, and the URL of any published store of its blocks. */
export type GraphHandle = { id: number; published?: string };

/** A call takes an input, may send updates, and ends with an output or an error. */
export interface Calls {
  load: {
    input: {
      model: Location;
      embedder?: Location;
      options: core.LoadOptions;
      threads?: number;
      storage?: string | false;
      assets: Assets;
    };
    update: Progress;
    output: ModelInfo;
  };
  run: {
    input: { request: core.Request; graph?: GraphHandle; kb?: number; schema?: JsonSchema };
    update: Exclude<core.Step, { kind: "done" }>;
    output: core.Answer;
  };
  /** It gives way to every other call. */
  index: {
    input: { graph: GraphHandle; like: core.Request };
    update: core.IndexProgress;
    output: Pick<core.IndexReport, "parts" | "writtenBytes">;
  };
  states: {
    input: { graph: GraphHandle; like: core.Request };
    update: never;
    output: BlockState[];
  };
  openKb: { input: { id: number; name: string }; update: never; output: null };
  checkKb: { input: number; update: core.LoadProgress; output: core.Problem[] };
  engine: { input: { name: keyof EngineCalls; args: unknown[] }; update: never; output: unknown };
  import: {
    input: { as: "graph" | "facts"; files: ImportFile[] | string; assets: Assets };
    update: never;
    output: ImportedGraph | core.Fact[];
  };
}

export type CallName = keyof Calls;

export type CallMessage = {
  [Name in CallName]: { id: number; kind: Name; input: Calls[Name]["input"] };
}[CallName];

/** What a worker needs in order to become one of the engine's threads. */
export type Shared = { module: WebAssembly.Module; memory: WebAssembly.Memory };

export type ClientMessage =
  CallMessage | { id: number; kind: "cancel" } | { kind: "thread"; shared: Shared };

export type ServiceMessage =
  | { id: number; kind: "update"; update: Calls[CallName]["update"] }
  | { id: number; kind: "output"; output: Calls[CallName]["output"] }
  | { id: number; kind: "error"; code: WeftlmErrorCode; message: string }
  | { kind: "crash"; message: string }
  | { kind: "spawn"; count: number; shared: Shared };

/** The client's end of a worker, or of a service on its own thread. */
export interface Channel {
  post(message: ClientMessage): void;
  /** Frees all that is at the other end. */
  close(): void;
  /** Whether calls are pending, which keeps a process alive. */
  setBusy?(isBusy: boolean): void;
}

export type OpenChannel = (receive: (message: ServiceMessage) => void) => Channel;
