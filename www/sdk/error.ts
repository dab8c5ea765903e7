import type { ErrorCode } from "./types.ts";

/** The core's codes, and two for a model that can take no more calls. */
export type WeftlmErrorCode = Exclude<ErrorCode, "cancelled"> | "disposed" | "crashed";

/** What every call rejects with, unless it was aborted. The message names the cause. */
export class WeftlmError extends Error {
  override readonly name = "WeftlmError";
  readonly code: WeftlmErrorCode;

  constructor(code: WeftlmErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The code of an error of the engine, of the SDK or of the system. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}
