// The messages between a page and its worker.

import type {
  Answer,
  BenchOptions,
  BenchReport,
  ErrorCode,
  LoadOptions,
  LoadProgress,
  ModelInfo,
  Request,
  Step,
} from "./types.ts";

/** A call takes an input, may send updates, and ends with an output or an error. */
export interface Calls {
  load: {
    input: { folder: string; options: LoadOptions };
    update: LoadProgress;
    output: ModelInfo;
  };
  run: { input: Request; update: Exclude<Step, { kind: "done" }>; output: Answer };
  bench: { input: BenchOptions; update: never; output: BenchReport };
}

export type CallName = keyof Calls;

export type CallMessage = {
  [Name in CallName]: { id: number; kind: Name; input: Calls[Name]["input"] };
}[CallName];

export type PageMessage = CallMessage | { id: number; kind: "cancel" };

export type WorkerMessage =
  | { id: number; kind: "update"; update: Calls[CallName]["update"] }
  | { id: number; kind: "output"; output: Calls[CallName]["output"] }
  | { id: number; kind: "error"; code: ErrorCode; message: string };
