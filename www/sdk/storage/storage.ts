// What is kept between loads, and how users list and clear it.

import { messageOf, WeftlmError } from "../error.ts";

export interface FileInfo {
  bytes: number;
  modified: number;
}

/** Paths are relative and use `/`. A write appears whole or not at all, even to another tab. */
export interface Storage {
  read(path: string): Promise<Uint8Array | null>;
  write(path: string, bytes: Uint8Array): Promise<void>;
  stat(path: string): Promise<FileInfo | null>;
  /** The names in a folder, of which there are none if it is missing. */
  list(folder: string): Promise<string[]>;
  /** A file, or a folder with all that is in it. */
  remove(path: string): Promise<void>;
  /** Runs short work while no other tab or process runs any under this path. */
  lock<T>(path: string, work: () => Promise<T>): Promise<T>;
}

export const FOLDERS = {
  model: "models",
  download: "downloads",
  blocks: "blocks",
  kb: "kbs",
} as const;
/** In the folder of a model or a download. It has at least a `name`. */
export const ABOUT = "about.json";

export interface StoredItem {
  /** A download is one that was cut short, and that the next load goes on with. */
  kind: keyof typeof FOLDERS;
  /** A model's or a download's URL, or a KB's name. */
  name: string;
  bytes: number;
  /** Within the storage. */
  path: string;
}

export async function readJson<T>(storage: Storage, path: string): Promise<T | null> {
  try {
    return JSON.parse(new TextDecoder().decode((await storage.read(path)) ?? undefined));
  } catch {
    return null;
  }
}

export function writeText(storage: Storage, path: string, text: string): Promise<void> {
  return storage.write(path, new TextEncoder().encode(text));
}

/** A file name for any text. */
export async function nameFor(text: string): Promise<string> {
  const digest = new Uint8Array(
    await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)),
  );
  return Array.from(digest.subarray(0, 16), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Capitals are escaped too, since some disks do not tell them apart. */
export function kbPath(name: string): string {
  const percent = (letter: string) => `%${letter.charCodeAt(0).toString(16)}`;
  const escaped = encodeURIComponent(name).replace(/%..|[A-Z*]/g, (it) =>
    it.length > 1 ? it : percent(it),
  );
  return `${FOLDERS.kb}/${escaped}.kb`;
}

/** The public view of a storage. */
export class StoredData {
  readonly #open: () => Promise<Storage | null>;

  constructor(open: () => Promise<Storage | null>) {
    this.#open = open;
  }

  list(): Promise<StoredItem[]> {
    return this.#with(listItems, []);
  }

  /** Removes an item of `list`, even a KB. */
  remove({ path }: Pick<StoredItem, "path">): Promise<void> {
    return this.#removeIf((item) => item.path === path);
  }

  /** Removes all that can be made again: models, downloads and blocks. KBs go only if asked. */
  clear({ kbs = false } = {}): Promise<void> {
    return this.#removeIf(({ kind }) => kbs || kind !== "kb");
  }

  #removeIf(isDoomed: (item: StoredItem) => boolean): Promise<void> {
    return this.#with(async (storage) => {
      for (const { kind, path } of (await listItems(storage)).filter(isDoomed)) {
        await (kind === "blocks" ? removeBlocks(storage) : storage.remove(path));
      }
    }, undefined);
  }

  async #with<T>(work: (storage: Storage) => Promise<T>, withoutStorage: T): Promise<T> {
    try {
      const storage = await this.#open();
      return storage ? await work(storage) : withoutStorage;
    } catch (error) {
      throw new WeftlmError("io", `cannot use the storage: ${messageOf(error)}`);
    }
  }
}

/** A folder that a user chose may hold other things too. Ours have hashes for names. */
async function listOurs(storage: Storage, folder: string): Promise<string[]> {
  return (await storage.list(folder)).filter((name) =>
    /^([0-9a-f]{32}){1,2}(\.[0-9a-f-]{36})?$/.test(name),
  );
}

/** They are quickly made again, and so give way when room is short. */
export async function removeBlocks(storage: Storage): Promise<void> {
  for (const name of await listOurs(storage, FOLDERS.blocks))
    await storage.remove(`${FOLDERS.blocks}/${name}`);
}

export function isQuotaError(error: unknown): boolean {
  return error instanceof Error && error.name === "QuotaExceededError";
}

async function listItems(storage: Storage): Promise<StoredItem[]> {
  const sizeOf = async (path: string) => (await storage.stat(path))?.bytes ?? 0;
  const sizeOfFolder = async (folder: string, names: string[]) => {
    let bytes = 0;
    for (const name of names) bytes += await sizeOf(`${folder}/${name}`);
    return bytes;
  };
  const items: StoredItem[] = [];
  for (const kind of ["model", "download"] as const) {
    for (const folder of await listOurs(storage, FOLDERS[kind])) {
      const path = `${FOLDERS[kind]}/${folder}`;
      const about = await readJson<{ name: string }>(storage, `${path}/${ABOUT}`);
      const name = about?.name ?? "(unfinished)";
      if ((await storage.list(path)).length === 0) continue;
      items.push({
        kind: about ? kind : "download",
        name,
        bytes: await sizeOfFolder(path, await storage.list(path)),
        path,
      });
    }
  }
  const bytes = await sizeOfFolder(FOLDERS.blocks, await listOurs(storage, FOLDERS.blocks));
  if (bytes > 0) items.push({ kind: "blocks", name: "blocks", bytes, path: FOLDERS.blocks });
  for (const file of (await storage.list(FOLDERS.kb)).filter((file) => file.endsWith(".kb"))) {
    const [name, path] = [
      decodeURIComponent(file.slice(0, -".kb".length)),
      `${FOLDERS.kb}/${file}`,
    ];
    items.push({ kind: "kb", name, bytes: await sizeOf(path), path });
  }
  return items;
}
