// Storage in a folder, for Node and Deno.

import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../error.ts";
import { type FileInfo, FOLDERS, type Storage } from "./storage.ts";

/** A lock this old was left by a process that died. */
const STALE_LOCK_MS = 10_000;

export function nullIfMissing(error: unknown): null {
  if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return null;
  throw error;
}

/** The command line's own: the folders for what can be made again, and for what cannot. */
function userFolders(): string[] {
  const { XDG_CACHE_HOME, XDG_DATA_HOME, LOCALAPPDATA, APPDATA } = process.env;
  const home = (path: string) => join(homedir(), path);
  if (process.platform === "darwin")
    return [home("Library/Caches"), home("Library/Application Support")];
  if (process.platform === "win32")
    return [LOCALAPPDATA ?? home("AppData/Local"), APPDATA ?? home("AppData/Roaming")];
  return [XDG_CACHE_HOME || home(".cache"), XDG_DATA_HOME || home(".local/share")];
}

export class FolderStorage implements Storage {
  readonly #roots: string[];

  constructor(folder?: string) {
    this.#roots =
      folder === undefined ? userFolders().map((it) => join(it, "weftlm")) : [resolve(folder)];
  }

  read(path: string): Promise<Uint8Array | null> {
    return readFile(this.#at(path)).catch(nullIfMissing);
  }

  async write(path: string, bytes: Uint8Array): Promise<void> {
    const file = this.#at(path);
    const unfinished = `${file}.${crypto.randomUUID()}`;
    await mkdir(dirname(file), { recursive: true });
    try {
      // Blocks reveal their text, and only a KB cannot be made again.
      await writeFile(unfinished, bytes, { mode: 0o600, flush: path.startsWith(FOLDERS.kb) });
      await rename(unfinished, file);
    } catch (error) {
      await rm(unfinished, { force: true });
      throw error;
    }
  }

  async stat(path: string): Promise<FileInfo | null> {
    const found = await stat(this.#at(path)).catch(nullIfMissing);
    return found && { bytes: found.size, modified: found.mtimeMs };
  }

  async list(folder: string): Promise<string[]> {
    return (await readdir(this.#at(folder)).catch(nullIfMissing)) ?? [];
  }

  remove(path: string): Promise<void> {
    return rm(this.#at(path), { recursive: true, force: true });
  }

  async lock<T>(path: string, work: () => Promise<T>): Promise<T> {
    const lock = `${path}.lock`;
    await mkdir(dirname(this.#at(lock)), { recursive: true });
    const isTaken = (error: unknown) => codeOf(error) === "EEXIST" || Promise.reject(error);
    while (await mkdir(this.#at(lock)).then(() => false, isTaken)) {
      const age = Date.now() - ((await this.stat(lock))?.modified ?? Date.now());
      await (age > STALE_LOCK_MS ? this.remove(lock) : sleep(10));
    }
    return work().finally(() => this.remove(lock));
  }

  #at(path: string): string {
    return join(this.#roots.at(path.startsWith(FOLDERS.kb) ? -1 : 0) ?? "", path);
  }
}
