// What a service needs from the runtime that it is in.

import type { ImportFile } from "../protocol.ts";
import type { Storage } from "../storage/storage.ts";

export type Chunks = AsyncGenerator<Uint8Array, void>;

export interface Environment {
  /** How many threads can share memory here. */
  cores: number;
  /** Lets messages in, which the engine's own work never does. */
  nextTask(): Promise<unknown>;
  /** `folder` is the user's choice, if any. */
  openStorage(folder?: string): Promise<Storage | null>;
  /** Whether questions store their blocks when the user chose no folder. */
  savesBlocksByDefault: boolean;
  /** Where there is a file system. */
  files?: {
    readUrl(url: string): Promise<Uint8Array>;
    open(path: string, name?: string): Promise<Chunks | null>;
    walk(path: string, wants: (path: string) => boolean): Promise<ImportFile[]>;
  };
}

const CHUNK_BYTES = 1 << 18;

/** Into one buffer where the stream allows, as a model's worth of garbage raises peak memory. */
function readerOf(stream: ReadableStream<Uint8Array>) {
  let reader: ReadableStreamBYOBReader;
  try {
    reader = stream.getReader({ mode: "byob" });
  } catch {
    return stream.getReader();
  }
  let buffer = new ArrayBuffer(CHUNK_BYTES);
  async function read() {
    const next = await reader.read(new Uint8Array(buffer));
    buffer = next.value?.buffer ?? buffer;
    return next;
  }
  return { read, cancel: () => reader.cancel() };
}

/** A chunk lasts only until the next is asked for. */
export async function* chunksOf(stream: ReadableStream<Uint8Array>): Chunks {
  const reader = readerOf(stream);
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}
