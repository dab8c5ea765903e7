// Owns the engine, and serves the page's calls one at a time.

import { openFile } from "./files.ts";
import type { CallMessage, Calls, PageMessage, WorkerMessage } from "./protocol.ts";
import type {
  Answer,
  BenchReport,
  ErrorCode,
  LoadProgress,
  ModelInfo,
  Request,
  Step,
} from "./types.ts";
import initWasm, { type Engine, load } from "./wasm/weftlm.js";

/** Set by the first call, which is always `load`. */
let engine: Engine;
let queue = Promise.resolve();
/** The calls that have neither ended nor been cancelled. */
const wanted = new Set<number>();

addEventListener("message", ({ data }: MessageEvent<PageMessage>) => {
  if (data.kind === "cancel") {
    wanted.delete(data.id);
  } else {
    wanted.add(data.id);
    queue = queue.then(() => serve(data));
  }
});

function send(message: WorkerMessage) {
  postMessage(message);
}

async function serve(call: CallMessage) {
  const { id } = call;
  if (!wanted.has(id)) return;
  try {
    const output = await perform(call);
    if (output) send({ id, kind: "output", output });
  } catch (error) {
    if (isEngineError(error)) send({ id, kind: "error", code: error.code, message: error.message });
    // Anything else, such as a trap, leaves the engine in an unknown state. The page ends the worker.
    else reportError(error);
  }
  wanted.delete(id);
}

function isEngineError(error: unknown): error is Error & { code: ErrorCode } {
  return error instanceof Error && "code" in error && typeof error.code === "string";
}

function perform(call: CallMessage): Promise<ModelInfo | Answer | BenchReport | null> {
  switch (call.kind) {
    case "load":
      return loadEngine(call.id, call.input);
    case "run":
      return run(call.id, call.input);
    case "bench":
      return engine.bench(call.input);
  }
}

async function loadEngine(
  id: number,
  { folder, options }: Calls["load"]["input"],
): Promise<ModelInfo> {
  await initWasm();
  engine = await load(
    (name: string) => openFile(folder, name),
    options,
    (update: LoadProgress) => send({ id, kind: "update", update }),
  );
  return engine.info();
}

/** Resolves to null if the call is cancelled. */
async function run(id: number, request: Request): Promise<Answer | null> {
  await engine.start(request);
  while (wanted.has(id)) {
    const step: Step = await engine.step();
    if (step.kind === "done") return step.answer;
    send({ id, kind: "update", update: step });
    await nextTask();
  }
  engine.cancel();
  return null;
}

const wakeUp = new MessageChannel();

/** Lets the page's messages in, which a CPU step never does. A timer would be clamped to 4 ms. */
function nextTask(): Promise<unknown> {
  return new Promise((resolve) => {
    wakeUp.port1.onmessage = resolve;
    wakeUp.port2.postMessage(null);
  });
}
