// Storage in a browser's origin-private file system.

import type { FileInfo, Storage } from "./storage.ts";

const ROOT = "weftlm";

/** Null where a browser has none to give, as in some private windows. */
export async function openOpfs(): Promise<Storage | null> {
  const root = await navigator.storage?.getDirectory?.().catch(() => null);
  return root && "createWritable" in FileSystemFileHandle.prototype ? new Opfs(root) : null;
}

function nullIfMissing(error: DOMException): null {
  if (error.name === "NotFoundError" || error.name === "TypeMismatchError") return null;
  throw error;
}

class Opfs implements Storage {
  readonly #root: FileSystemDirectoryHandle;

  constructor(root: FileSystemDirectoryHandle) {
    this.#root = root;
  }

  async read(path: string): Promise<Uint8Array | null> {
    const bytes = await (await this.#content(path))?.arrayBuffer().catch(nullIfMissing);
    return bytes ? new Uint8Array(bytes) : null;
  }

  async write(path: string, bytes: Uint8Array): Promise<void> {
    // The content goes to a copy, which takes the file's place when it is closed.
    const writable = await (await this.#file(path, true)).createWritable();
    try {
      await writable.write(bytes as Uint8Array<ArrayBuffer>);
      await writable.close();
    } catch (error) {
      await writable.abort().catch(() => {});
      throw error;
    }
  }

  async stat(path: string): Promise<FileInfo | null> {
    const file = await this.#content(path);
    return file && { bytes: file.size, modified: file.lastModified };
  }

  async list(path: string): Promise<string[]> {
    const names: string[] = [];
    const folder = await this.#folder(path.split("/")).catch(nullIfMissing);
    for await (const name of folder?.keys() ?? []) names.push(name);
    return names;
  }

  async remove(path: string): Promise<void> {
    const names = path.split("/");
    const folder = this.#folder(names.slice(0, -1));
    await folder
      .then((it) => it.removeEntry(names.at(-1) ?? "", { recursive: true }))
      .catch(nullIfMissing);
  }

  async lock<T>(path: string, work: () => Promise<T>): Promise<T> {
    return navigator.locks.request(`${ROOT}/${path}`, work);
  }

  /** A file is empty from when it is made until its first write is whole. */
  async #content(path: string): Promise<File | null> {
    const file = await this.#file(path, false)
      .then((it) => it.getFile())
      .catch(nullIfMissing);
    return file?.size ? file : null;
  }

  async #file(path: string, create: boolean): Promise<FileSystemFileHandle> {
    const names = path.split("/");
    return (await this.#folder(names.slice(0, -1), create)).getFileHandle(names.at(-1) ?? "", {
      create,
    });
  }

  async #folder(names: string[], create = false): Promise<FileSystemDirectoryHandle> {
    let folder = this.#root;
    for (const name of [ROOT, ...names]) folder = await folder.getDirectoryHandle(name, { create });
    return folder;
  }
}
