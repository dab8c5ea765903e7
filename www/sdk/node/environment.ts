// What a service gets from Node or Deno.

import { createReadStream } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { basename, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { ImportFile } from "../protocol.ts";
import type { Chunks, Environment } from "../service/environment.ts";
import { FolderStorage, nullIfMissing } from "../storage/folder.ts";

export const environment: Environment = {
  cores: availableParallelism(),
  nextTask: () => setImmediate(),
  openStorage: async (folder) => new FolderStorage(folder),
  // Blocks are large and reveal their text, so they go to disk only where a user says.
  savesBlocksByDefault: false,
  files: {
    readUrl: (url) => readFile(new URL(url)),
    async open(path, name = "") {
      const file = join(path, name);
      return (await stat(file).catch(nullIfMissing)) && read(file);
    },
    async walk(root, wants) {
      const isFolder = (await stat(root)).isDirectory();
      const paths = isFolder ? await list(root, "", wants) : [basename(root)];
      const files: ImportFile[] = [];
      for (const path of paths) {
        const file = isFolder ? join(root, path) : root;
        const found = await stat(file).catch(nullIfMissing);
        const arrayBuffer = async () => Uint8Array.from(await readFile(file)).buffer;
        if (found?.isFile()) files.push({ path, content: { size: found.size, arrayBuffer } });
      }
      return files;
    },
  },
};

async function* read(file: string): Chunks {
  yield* createReadStream(file, { highWaterMark: 1 << 20 });
}

/** Links to folders, which can loop or repeat notes, are not followed. */
async function list(
  root: string,
  folder: string,
  wants: (path: string) => boolean,
): Promise<string[]> {
  let paths: string[] = [];
  for (const entry of await readdir(join(root, folder), { withFileTypes: true })) {
    const path = folder + entry.name;
    if (!entry.isDirectory()) {
      if (wants(path)) paths.push(path);
    } else if (wants(`${path}/note.md`)) {
      paths = paths.concat(await list(root, `${path}/`, wants));
    }
  }
  return paths;
}
