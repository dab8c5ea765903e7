// What every entry point exports.

export type {
  ChatCompletion,
  ChatCompletionChunk,
  ChatMessage,
  ChatRequest,
} from "./client/chat.ts";
export type { Abortable } from "./client/connection.ts";
export type { IndexOptions, LiveGraph } from "./client/graph.ts";
export type { Kb } from "./client/kb.ts";
export type { ModelSource } from "./client/locate.ts";
export type { AskOptions, GraphOptions, Model, RunOptions } from "./client/model.ts";
export type { ImportSource, LoadModelOptions } from "./client/platform.ts";
export type { AnswerStream, Piece } from "./client/stream.ts";
export { WeftlmError, type WeftlmErrorCode } from "./error.ts";
export type { BlockState, ImportedGraph, JsonSchema, ModelInfo, Progress } from "./protocol.ts";
export type { StoredData, StoredItem } from "./storage/storage.ts";
export type * from "./types.ts";
