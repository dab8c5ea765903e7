// Keeps the engine's copy of each stored KB the same as its file, which other tabs may edit.

import { codeOf, messageOf, WeftlmError } from "../error.ts";
import { isQuotaError, kbPath, removeBlocks, type Storage, writeText } from "../storage/storage.ts";
import { call, type Engine } from "./wasm.ts";

const MAX_NAME_LENGTH = 200;

interface StoredKb {
  storage: Storage;
  path: string;
  /** The file's size and time when it was last read. */
  seen?: string;
  text?: string;
}

export class StoredKbs {
  readonly #engine: Engine;
  readonly #storage: Storage | null;
  readonly #kbs = new Map<number, StoredKb>();

  constructor(engine: Engine, storage: Storage | null) {
    this.#engine = engine;
    this.#storage = storage;
  }

  async open(id: number, name: string): Promise<void> {
    if (!this.#storage) throw new WeftlmError("io", "there is no storage here to keep a KB in");
    if (
      typeof name !== "string" ||
      !name ||
      !name.isWellFormed() ||
      kbPath(name).length > MAX_NAME_LENGTH
    ) {
      throw new WeftlmError("invalid_request", "a KB's name must be a short text");
    }
    await call(this.#engine, "kb.load", id);
    this.#kbs.set(id, { storage: this.#storage, path: kbPath(name) });
    await this.refresh(id);
  }

  forget(id: number) {
    this.#kbs.delete(id);
  }

  /** Reads the file again if it has changed. */
  async refresh(id: number): Promise<void> {
    const kb = this.#kbs.get(id);
    if (!kb) return;
    const seen = JSON.stringify(await kb.storage.stat(kb.path).catch(failed));
    if (seen !== kb.seen) await kb.storage.lock(kb.path, () => this.#read(id, kb)).catch(failed);
    kb.seen = seen;
  }

  /** An edit that cannot be stored is undone. */
  async edit<T>(id: number, edit: () => Promise<T>): Promise<T> {
    const kb = this.#kbs.get(id);
    if (!kb) return edit();
    const { storage, path } = kb;
    const editFile = async () => {
      await this.#read(id, kb);
      const output = await edit();
      const text = await call(this.#engine, "kb.export", id);
      try {
        await writeText(storage, path, text).catch(async (error) => {
          if (!isQuotaError(error)) throw error;
          await removeBlocks(storage);
          await writeText(storage, path, text);
        });
      } catch (error) {
        await call(this.#engine, "kb.load", id, kb.text);
        throw error;
      }
      kb.text = text;
      return output;
    };
    return storage.lock(path, editFile).catch(failed);
  }

  async #read(id: number, kb: StoredKb): Promise<void> {
    const bytes = await kb.storage.read(kb.path);
    const text = bytes ? new TextDecoder().decode(bytes) : undefined;
    if (text !== kb.text) await call(this.#engine, "kb.load", id, text);
    kb.text = text;
  }
}

function failed(error: unknown): never {
  const isOurs = /^[a-z_]+$/.test(String(codeOf(error) ?? ""));
  throw isOurs ? error : new WeftlmError("io", `cannot use the stored KB: ${messageOf(error)}`);
}
