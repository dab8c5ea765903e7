// The public face of a loaded model.

import { WeftlmError } from "../error.ts";
import type { JsonSchema, ModelInfo } from "../protocol.ts";
import type {
  Answer,
  BenchOptions,
  BenchReport,
  Fact,
  Graph,
  Request,
  Splitter,
} from "../types.ts";
import { Completions } from "./chat.ts";
import type { Abortable, Connection } from "./connection.ts";
import { LiveGraph } from "./graph.ts";
import { Kb } from "./kb.ts";
import { type AnswerStream, type Piece, streamAnswer } from "./stream.ts";

export interface RunOptions extends Omit<Request, "graph" | "facts">, Abortable {
  graph?: Graph | LiveGraph;
  /** Facts to answer by. They take no prompt tokens. */
  facts?: Fact[] | Kb;
  /** The answer is JSON that fits this schema, unless `maxTokens` cuts it short. */
  schema?: JsonSchema;
  /** Called as the prompt is encoded, with counts of the tokens that the cache lacked. */
  onPrefill?: (progress: { done: number; total: number }) => void;
}

export type AskOptions = Omit<RunOptions, "question" | "prompt" | "prefix">;

export interface GraphOptions extends Abortable {
  /** How long blocks are split. Default `plain`. */
  splitter?: Splitter;
  /** The URL of the folder that `weftlm index --publish` wrote for this graph. */
  blocks?: string | URL;
}

/** Calls run one at a time, in the order that they were made, and share one cache. */
export class Model {
  readonly info: ModelInfo;
  /** In the shape of OpenAI's client. */
  readonly chat = { completions: new Completions(this) };
  readonly #connection: Connection;
  readonly #base: string | undefined;

  constructor(connection: Connection, info: ModelInfo, base?: string) {
    this.#connection = connection;
    this.#base = base;
    this.info = info;
  }

  /** Answers a question through the model's chat template. */
  ask(question: string, options: AskOptions = {}): Promise<Answer> {
    return this.run({ ...options, question });
  }

  /** Like `ask`, or for a request like `run`, but gives the text as it is written. */
  stream(question: string | RunOptions, options: AskOptions = {}): AnswerStream {
    const { signal, ...request } = {
      ...options,
      ...(typeof question === "string" ? { question } : question),
    };
    return streamAnswer((onPiece, left) =>
      this.#run({ ...request, signal: signal ? AbortSignal.any([signal, left]) : left }, onPiece),
    );
  }

  /** Runs any request, such as a raw `prompt` to continue. */
  run(request: RunOptions): Promise<Answer> {
    return this.#run(request);
  }

  /** The log-probability of each token of `continuation`, after a `prompt` or a `question`. */
  async score(continuation: string, request: RunOptions) {
    const { logprobs = [], greedy = [], ...answer } = await this.run({ ...request, continuation });
    return { ...answer, logprobs, greedy };
  }

  /** The ids of the text's tokens. Markup such as `<|im_end|>` stays text. */
  tokenize(text: string, options?: Abortable): Promise<number[]> {
    return this.#connection.engine("tokenize", [text], options);
  }

  /** A unit vector for each text, from the `embedder` that the model was loaded with. */
  async embed(texts: string[], options?: Abortable): Promise<Float32Array[]> {
    const vectors = await this.#connection.engine("embed", [texts], options);
    return vectors.map((vector) => Float32Array.from(vector));
  }

  /** Keeps a graph beside the model, to edit, index and ask many questions of. */
  async graph(graph: Graph = { blocks: [] }, options: GraphOptions = {}): Promise<LiveGraph> {
    const folder = options.blocks && String(options.blocks).replace(/\/?$/, "/");
    if (folder && !URL.canParse(folder, this.#base)) {
      throw new WeftlmError("invalid_request", `blocks must be a URL, and "${folder}" is not`);
    }
    const id = this.#connection.newId();
    await this.#connection.engine("graph.create", [id, graph, options.splitter], options);
    return new LiveGraph(this.#connection, {
      id,
      published: folder && new URL(folder, this.#base).href,
    });
  }

  /** Keeps facts beside the model, to edit and answer by. They are not stored. */
  async kb(facts: Fact[] = [], options?: Abortable): Promise<Kb> {
    const id = this.#connection.newId();
    await this.#connection.engine("kb.load", [id], options);
    const kb = new Kb(this.#connection, id);
    await kb.add(facts, options);
    return kb;
  }

  /** The KB that is stored under this name, or a new one. Each edit is stored before it resolves. */
  async openKb(name: string, { signal }: Abortable = {}): Promise<Kb> {
    const id = this.#connection.newId();
    await this.#connection.call("openKb", { id, name }, signal);
    return new Kb(this.#connection, id);
  }

  /** Measures the speed of this model on this device. It empties the cache. */
  bench({ signal, ...options }: BenchOptions & Abortable = {}): Promise<BenchReport> {
    return this.#connection.engine("bench", [options], { signal });
  }

  /** Frees the model. Calls that have not ended, and any later ones, fail with `disposed`. */
  async dispose(): Promise<void> {
    this.#connection.close();
  }

  async #run(
    { signal, onPrefill, schema, graph, facts, ...fields }: RunOptions,
    onPiece?: (piece: Piece) => void,
  ): Promise<Answer> {
    const [live, plainGraph] = graph instanceof LiveGraph ? [graph] : [undefined, graph];
    const [kb, plainFacts] = facts instanceof Kb ? [facts] : [undefined, facts];
    if ([live, kb].some((held) => held && held.connection !== this.#connection)) {
      throw new WeftlmError("invalid_request", "the graph or the KB belongs to another model");
    }
    const input = {
      request: { ...fields, graph: plainGraph, facts: plainFacts },
      graph: live?.handle,
      kb: kb?.handle,
      schema,
    };
    return this.#connection.call("run", input, signal, (step) => {
      if (step.kind === "prefill") onPrefill?.({ done: step.done, total: step.total });
      else if (step.text || step.tokens.length > 0)
        onPiece?.({ text: step.text, tokens: step.tokens });
    });
  }
}
