// A long run of bytes, stored as numbered files.

import type { Storage } from "../storage/storage.ts";
import type { Chunks } from "./environment.ts";

export const SEGMENT_BYTES = 2 << 20;

export const REMOVED = "a stored file was removed while it was read";
const DIGEST_BYTES = 32;

type Files = Pick<Storage, "read" | "write">;

/** Each file ends with its digest, and counts as missing if that is wrong. One write at a time. */
export function checksummed(files: Files): Files {
  const digest = async (bytes: Uint8Array) =>
    new Uint8Array(await crypto.subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>));
  let buffer: Uint8Array | undefined;
  return {
    async write(path, bytes) {
      buffer ??= new Uint8Array(SEGMENT_BYTES + DIGEST_BYTES);
      const file = buffer.subarray(0, bytes.length + DIGEST_BYTES);
      file.set(bytes);
      file.set(await digest(bytes), bytes.length);
      await files.write(path, file);
    },
    async read(path) {
      const file = await files.read(path);
      const content = file?.subarray(0, -DIGEST_BYTES);
      return content &&
        (await digest(content)).every((byte, at) => byte === file?.[content.length + at])
        ? content
        : null;
    },
  };
}

export class Segments {
  readonly #storage: Files;
  readonly #prefix: string;
  #buffer: Uint8Array | undefined;
  #filled = 0;
  #next = 0;

  constructor(storage: Files, prefix: string) {
    this.#storage = storage;
    this.#prefix = prefix;
  }

  /** How many whole segments there are before the first gap. */
  async count(): Promise<number> {
    const size = async (at: number) =>
      (await this.#storage.read(this.#prefix + at).catch(() => null))?.length;
    let count = 0;
    while ((await size(count)) === SEGMENT_BYTES) count++;
    return count;
  }

  /** The first `count` segments. Appending goes on after them. */
  async *read(count: number): Chunks {
    const read = (at: number) => this.#storage.read(this.#prefix + at).catch(() => null);
    this.#next = count;
    // One is read ahead, while the engine works on the last.
    for (let at = 0, next = count > 0 ? read(0) : null; next; ) {
      const segment: Uint8Array | null = await next;
      if (!segment) throw new Error(REMOVED);
      next = ++at < count ? read(at) : null;
      yield segment;
    }
  }

  async append(bytes: Uint8Array): Promise<void> {
    this.#buffer ??= new Uint8Array(SEGMENT_BYTES);
    for (let rest = bytes; rest.length > 0; ) {
      const taken = rest.subarray(0, SEGMENT_BYTES - this.#filled);
      this.#buffer.set(taken, this.#filled);
      this.#filled += taken.length;
      rest = rest.subarray(taken.length);
      if (this.#filled === SEGMENT_BYTES) await this.flush();
    }
  }

  /** Writes what is left, and returns how many segments there are. */
  async flush(): Promise<number> {
    if (this.#buffer && this.#filled > 0) {
      await this.#storage.write(this.#prefix + this.#next, this.#buffer.subarray(0, this.#filled));
      [this.#next, this.#filled] = [this.#next + 1, 0];
    }
    return this.#next;
  }
}
