import type { ErrorCode } from "./types.ts";

/** The core's codes, and two for a model that can take no more calls. */
export type WeftlmErrorCode = ErrorCode | "disposed" | "crashed";

/** What every call rejects with, unless it was aborted. The message names the cause. */
export class WeftlmError extends Error {
  override readonly name = "WeftlmError";
  readonly code: WeftlmErrorCode;

  constructor(code: WeftlmErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}
