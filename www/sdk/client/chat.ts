// `chat.completions.create`, in the shape of OpenAI's client.

import { WeftlmError } from "../error.ts";
import type { JsonSchema } from "../protocol.ts";
import type { Answer, Exchange, FinishReason } from "../types.ts";
import type { Abortable } from "./connection.ts";
import type { Model, RunOptions } from "./model.ts";

export interface ChatMessage {
  role: "system" | "developer" | "user" | "assistant";
  content: string | { type: "text"; text: string }[];
}

export interface ChatRequest extends Pick<RunOptions, "graph" | "facts"> {
  messages: ChatMessage[];
  /** Only echoed. */
  model?: string;
  stream?: boolean | null;
  stream_options?: { include_usage?: boolean } | null;
  max_tokens?: number | null;
  max_completion_tokens?: number | null;
  /** Default 0, which is greedy. */
  temperature?: number | null;
  top_p?: number | null;
  seed?: number | null;
  stop?: string | string[] | null;
  response_format?:
    | { type: "text" | "json_object" }
    | { type: "json_schema"; json_schema: { name?: string; schema: JsonSchema; strict?: boolean } };
}

interface Envelope<Kind, Choice> extends Partial<Pick<Answer, "blocks" | "facts">> {
  id: string;
  object: Kind;
  created: number;
  model: string;
  choices: (Choice & { index: 0; logprobs: null })[];
  usage?: ReturnType<typeof usageOf>;
}

export type ChatCompletion = Envelope<
  "chat.completion",
  { message: { role: "assistant"; content: string }; finish_reason: FinishReason }
>;

export type ChatCompletionChunk = Envelope<
  "chat.completion.chunk",
  { delta: { role?: "assistant"; content?: string }; finish_reason: FinishReason | null }
>;

/** Fields that are accepted only at the value that changes nothing. */
const NEUTRAL: Record<string, unknown> = {
  n: 1,
  frequency_penalty: 0,
  presence_penalty: 0,
  logprobs: false,
  store: false,
};
const THE_CHOICE = { index: 0, logprobs: null } as const;

export class Completions {
  readonly #model: Model;

  constructor(model: Model) {
    this.#model = model;
  }

  create(
    request: ChatRequest & { stream: true },
    options?: Abortable,
  ): Promise<AsyncIterable<ChatCompletionChunk>>;
  create(
    request: ChatRequest & { stream?: false | null },
    options?: Abortable,
  ): Promise<ChatCompletion>;
  create(
    request: ChatRequest,
    options?: Abortable,
  ): Promise<ChatCompletion | AsyncIterable<ChatCompletionChunk>>;
  async create(
    { model, stream, stream_options, ...request }: ChatRequest,
    { signal }: Abortable = {},
  ): Promise<ChatCompletion | AsyncIterable<ChatCompletionChunk>> {
    const options = { ...toOptions(request), signal };
    const id = `chatcmpl-${Math.random().toString(36).slice(2)}`;
    const head = {
      id,
      created: Math.floor(Date.now() / 1000),
      model: model ?? this.#model.info.id,
    };
    if (!stream) {
      const answer = await this.#model.run(options);
      const { text: content, finishReason: finish_reason, blocks, facts } = answer;
      const choices = [
        { ...THE_CHOICE, message: { role: "assistant" as const, content }, finish_reason },
      ];
      return { ...head, object: "chat.completion", choices, usage: usageOf(answer), blocks, facts };
    }
    const pieces = this.#model.stream(options);
    const chunk = (
      delta: object,
      finish_reason: FinishReason | null = null,
    ): ChatCompletionChunk => ({
      ...head,
      object: "chat.completion.chunk",
      choices: [{ ...THE_CHOICE, delta, finish_reason }],
    });
    return (async function* () {
      let role: object = { role: "assistant" };
      for await (const { text } of pieces) {
        yield chunk({ ...role, content: text });
        role = {};
      }
      const answer = await pieces.answer;
      yield { ...chunk(role, answer.finishReason), blocks: answer.blocks, facts: answer.facts };
      if (stream_options?.include_usage)
        yield { ...chunk({}), choices: [], usage: usageOf(answer) };
    })();
  }
}

function usageOf({ usage }: Answer) {
  return {
    prompt_tokens: usage.promptTokens,
    completion_tokens: usage.completionTokens,
    total_tokens: usage.promptTokens + usage.completionTokens,
    prompt_tokens_details: { cached_tokens: usage.cachedTokens },
  };
}

function refuse(cause: string): never {
  throw new WeftlmError("invalid_request", cause);
}

function toOptions(request: ChatRequest): RunOptions {
  const { messages, graph, facts, max_tokens, max_completion_tokens, ...sampling } = request;
  const { temperature, top_p, seed, stop, response_format: format, ...others } = sampling;
  for (const [name, value] of Object.entries(others)) {
    if (value != null && value !== NEUTRAL[name] && name !== "user")
      refuse(`${name} is not supported`);
  }
  const schemas = { text: undefined, json_object: { type: "object" } };
  if (format && format.type !== "json_schema" && !(format.type in schemas)) {
    refuse(`the response format "${format.type}" is not supported`);
  }
  return {
    ...toConversation(messages),
    graph,
    facts,
    maxTokens: max_completion_tokens ?? max_tokens ?? undefined,
    temperature: temperature ?? undefined,
    topP: top_p ?? undefined,
    seed: seed ?? undefined,
    stop: typeof stop === "string" ? [stop] : (stop ?? undefined),
    schema:
      format?.type === "json_schema"
        ? (format.json_schema?.schema ?? refuse("json_schema has no schema"))
        : schemas[format?.type ?? "text"],
  };
}

/** Adjacent messages of one role are joined, and all system messages. */
function toConversation(
  messages: ChatMessage[],
): Pick<RunOptions, "system" | "history" | "question"> {
  if (!Array.isArray(messages)) refuse("messages must be a list");
  const system: string[] = [];
  const turns: Record<keyof Exchange, string[]>[] = [];
  for (const { role, content } of messages) {
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
    if (!Array.isArray(parts) || parts.some(({ type }) => type !== "text"))
      refuse("a message's content must be text");
    const text = parts.map(({ text }) => text).join("\n");
    if (role === "system" || role === "developer") {
      system.push(text);
      continue;
    }
    if (role !== "user" && role !== "assistant") refuse(`the role "${role}" is not supported`);
    if (turns.length === 0 || (role === "user" && turns.at(-1)?.answer.length))
      turns.push({ question: [], answer: [] });
    turns.at(-1)?.[role === "user" ? "question" : "answer"].push(text);
  }
  const last = turns.pop();
  if (!last || last.answer.length > 0) refuse("the last message must be the user's");
  const join = (texts: string[]) => texts.join("\n\n");
  return {
    system: system.length > 0 ? join(system) : undefined,
    history: turns.map(({ question, answer }) => ({
      question: join(question),
      answer: join(answer),
    })),
    question: join(last.question),
  };
}
