// Blocks' records: in storage, and on a site that has published them.

import { messageOf, WeftlmError } from "../error.ts";
import { FOLDERS, type Storage } from "../storage/storage.ts";

/** The engine goes on while up to this much is being written. */
const MOST_UNWRITTEN_BYTES = 32 << 20;

/** After this, or any failure, the rest of a call does without the site. */
const FETCH_MS = 20_000;

export class BlockStore {
  /** The folder that also has records for the graph in use. */
  published: string | undefined;
  /** Whether what is fetched from there is also stored. */
  saves = false;
  readonly #storage: Storage | null;
  #writing = Promise.resolve();
  #unwrittenBytes = 0;
  #bytes = 0;
  #failure: unknown;

  constructor(storage: Storage | null) {
    this.#storage = storage;
  }

  /** The engine checks each record, and encodes the block if it is missing or damaged. */
  async get(name: string): Promise<Uint8Array | null> {
    const stored = await this.#storage?.read(`${FOLDERS.blocks}/${name}`).catch(() => null);
    if (stored || !this.published) return stored ?? null;
    try {
      const response = await fetch(new URL(name, this.published), {
        signal: AbortSignal.timeout(FETCH_MS),
      });
      if (!response.ok || response.headers.get("content-type")?.startsWith("text/html"))
        return null;
      const record = new Uint8Array(await response.arrayBuffer());
      if (this.saves) await this.put(name, record).catch(() => {});
      return record;
    } catch {
      this.published = undefined;
      return null;
    }
  }

  async names(): Promise<Set<string>> {
    return new Set(await this.#storage?.list(FOLDERS.blocks).catch(() => []));
  }

  async put(name: string, record: Uint8Array): Promise<void> {
    if (this.#failure) throw this.#error();
    this.#unwrittenBytes += record.length;
    this.#bytes += record.length;
    this.#writing = this.#writing
      .then(() => this.#storage?.write(`${FOLDERS.blocks}/${name}`, record))
      .catch((error) => {
        this.#failure = error;
      })
      .finally(() => {
        this.#unwrittenBytes -= record.length;
      });
    if (this.#unwrittenBytes > MOST_UNWRITTEN_BYTES) await this.#writing;
  }

  /** Waits for all writes, and tells of those since the last call. */
  async settle(): Promise<{ failure?: WeftlmError; bytes: number }> {
    await this.#writing;
    const outcome = { failure: this.#failure ? this.#error() : undefined, bytes: this.#bytes };
    [this.#failure, this.#bytes] = [undefined, 0];
    return outcome;
  }

  #error(): WeftlmError {
    return new WeftlmError("io", `cannot store blocks: ${messageOf(this.#failure)}`);
  }
}
