// The one message at the top of the page, in plain words.

import { signal } from "@preact/signals";
import { WeftlmError, type WeftlmErrorCode } from "weftlm";

export const notice = signal<{ text: string; isError: boolean }>();

const ADVICE: Partial<Record<WeftlmErrorCode, string>> = {
  out_of_memory: "This device is short of memory. Close other tabs, or choose a smaller model.",
  crashed: "The model stopped, perhaps for lack of memory. Load it again, or a smaller one.",
  device_unavailable: "This browser has no WebGPU. Choose the processor instead.",
  device_failed: "The GPU failed. Load the model again.",
  model_not_found: "There is no such model.",
};

export function explain(error: unknown): string {
  if (!(error instanceof WeftlmError))
    return error instanceof Error ? error.message : String(error);
  const isDownload = error.code === "io" && /fetch|download/.test(error.message);
  const advice = isDownload
    ? "The download failed. Check your connection and try again; it goes on where it stopped."
    : ADVICE[error.code];
  return advice ? `${advice} (${error.message})` : error.message;
}

/** Work that was stopped on purpose is no failure. */
export function report(error: unknown) {
  const isStop = error instanceof Error && error.name === "AbortError";
  if (isStop || (error instanceof WeftlmError && error.code === "disposed")) return;
  notice.value = { text: explain(error), isError: true };
}
