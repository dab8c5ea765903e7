export { WeftlmError, type WeftlmErrorCode } from "./error.ts";
export {
  type AskOptions,
  type LoadModelOptions,
  load,
  type Model,
  type RunOptions,
} from "./model.ts";
export type { AnswerStream, Piece } from "./stream.ts";
export type * from "./types.ts";
