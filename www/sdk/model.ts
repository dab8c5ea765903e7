// The public face of a loaded model.

import { Connection } from "./connection.ts";
import { modelFolder } from "./files.ts";
import { type AnswerStream, streamAnswer } from "./stream.ts";
import type {
  Answer,
  BenchOptions,
  BenchReport,
  LoadOptions,
  LoadProgress,
  ModelInfo,
  Request,
} from "./types.ts";

export interface LoadModelOptions extends LoadOptions {
  onProgress?: (progress: LoadProgress) => void;
  /** Cancels the load. It has no effect on a model that has loaded. */
  signal?: AbortSignal;
}

export interface RunOptions extends Request {
  /** Called as the prompt is encoded, with counts of the tokens that the cache lacked. */
  onPrefill?: (progress: { done: number; total: number }) => void;
  /** Cancels the call, running or queued. It then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export type AskOptions = Omit<RunOptions, "question" | "prompt" | "prefix">;

/** Loads a model into a worker of its own. `model` is a Hugging Face name or a folder's URL. */
export async function load(
  model: string,
  { onProgress, signal, ...options }: LoadModelOptions = {},
): Promise<Model> {
  const folder = modelFolder(model, location.href);
  const connection = new Connection();
  try {
    return new Model(
      connection,
      await connection.call("load", { folder, options }, signal, onProgress),
    );
  } catch (error) {
    connection.close();
    throw error;
  }
}

/** Calls run one at a time, in the order that they were made, and share one cache. */
export class Model {
  readonly info: ModelInfo;
  readonly #connection: Connection;

  constructor(connection: Connection, info: ModelInfo) {
    this.#connection = connection;
    this.info = info;
  }

  /** Answers a question through the model's chat template. */
  ask(question: string, options: AskOptions = {}): Promise<Answer> {
    return this.run({ ...options, question });
  }

  /** Like `ask`, but gives the text as it is written. */
  stream(question: string, { signal, ...options }: AskOptions = {}): AnswerStream {
    return streamAnswer((onText, left) =>
      this.#run(
        { ...options, question, signal: signal ? AbortSignal.any([signal, left]) : left },
        onText,
      ),
    );
  }

  /** Runs any request, such as a raw `prompt` to continue or a `continuation` to score. */
  run(request: RunOptions): Promise<Answer> {
    return this.#run(request);
  }

  /** Measures the speed of this model on this device. It empties the cache. */
  bench(options: BenchOptions = {}): Promise<BenchReport> {
    return this.#connection.call("bench", options);
  }

  /** Frees the model. Calls that have not ended, and any later ones, fail with `disposed`. */
  async dispose(): Promise<void> {
    this.#connection.close();
  }

  #run(
    { signal, onPrefill, ...request }: RunOptions,
    onText?: (text: string) => void,
  ): Promise<Answer> {
    return this.#connection.call("run", request, signal, (step) => {
      if (step.kind === "prefill") onPrefill?.({ done: step.done, total: step.total });
      else if (step.text) onText?.(step.text);
    });
  }
}
