// Gets a model's files to the engine: from its pack in storage, or else from where the user said.

import { HUB } from "../client/locate.ts";
import { codeOf, messageOf, WeftlmError } from "../error.ts";
import type { Location, ModelInfo, Progress } from "../protocol.ts";
import {
  ABOUT,
  FOLDERS,
  isQuotaError,
  nameFor,
  readJson,
  removeBlocks,
  type Storage,
  writeText,
} from "../storage/storage.ts";
import type { LoadOptions } from "../types.ts";
import { Downloads, markOf } from "./download.ts";
import { type Chunks, chunksOf, type Environment } from "./environment.ts";
import { REMOVED, Segments } from "./segments.ts";
import type { Source } from "./wasm.ts";

/** A server that takes longer to say whether a model has changed counts as out of reach. */
const CHECK_MS = 700;
const ABANDONED_MS = 3_600_000;

/** Written last, so a model counts as stored only once it has loaded whole. */
interface About {
  name: string;
  prefix: string;
  segments: number;
  marks: Record<string, string>;
}

export interface ModelRequest<T> {
  location: Location;
  quant: LoadOptions["quant"];
  storage: Storage | null;
  environment: Environment;
  onProgress(progress: Progress): void;
  /** Throws if the load was cancelled. */
  check(): void;
  load(source: Source): Promise<T>;
}

export async function loadModel<T>(request: ModelRequest<T>): Promise<[T, ModelInfo["storage"]]> {
  const { location, storage } = request;
  if (!storage || !("url" in location) || location.url.startsWith("blob:")) {
    return [await loadFromOrigin(request, new Downloads(null, reporter(request))), "none"];
  }
  const folder = `${FOLDERS.model}/${await nameFor(`${request.quant ?? "q8 or its own"} ${location.url}`)}`;
  const attempt = async (): Promise<[T, ModelInfo["storage"]]> => {
    const about = await readJson<About>(storage, `${folder}/${ABOUT}`);
    if (about && !(await hasChanged(about))) {
      const chunks = new Segments(storage, `${folder}/${about.prefix}`).read(about.segments);
      try {
        return [await withSource(request, async () => chunks), "found"];
      } catch (error) {
        request.check();
        if (codeOf(error) !== "model_damaged" && codeOf(error) !== "io") throw error;
      }
    }
    return downloadAndPack(request, storage, location.url, folder, about);
  };
  // A second tab waits for the first one's download, and then finds it stored.
  // Where there are no locks, the first to finish may take away what the second was reading.
  const again = (error: unknown) =>
    messageOf(error).includes(REMOVED) ? attempt() : Promise.reject(error);
  return locks()?.request(`weftlm/${folder}`, attempt) ?? attempt().catch(again);
}

/** As with the command line, a Hugging Face model never changes under its user. */
async function hasChanged({ name, marks }: About): Promise<boolean> {
  const differs = async ([url, mark]: [string, string]) => {
    const request = {
      method: "HEAD",
      cache: "no-store",
      signal: AbortSignal.timeout(CHECK_MS),
    } as const;
    const response = await fetch(url, request).catch(() => null);
    const isPage = response?.headers.get("content-type")?.startsWith("text/html");
    return response?.ok === true && !isPage && (markOf(response) ?? mark) !== mark;
  };
  return (
    !name.startsWith(HUB) && (await Promise.all(Object.entries(marks).map(differs))).includes(true)
  );
}

/** Any older pack stays until the new one is whole. */
async function downloadAndPack<T>(
  request: ModelRequest<T>,
  storage: Storage,
  name: string,
  folder: string,
  older: About | null,
): Promise<[T, ModelInfo["storage"]]> {
  const downloads = new Downloads(storage, reporter(request));
  const prefix = `${crypto.randomUUID()}-`;
  const removeFiles = async (isDoomed: (name: string) => boolean | Promise<boolean>) => {
    for (const file of await storage.list(folder))
      if (await isDoomed(file)) await storage.remove(`${folder}/${file}`);
  };
  // When room is short, the pack matters more than being able to resume, and more than blocks.
  const write = (path: string, bytes: Uint8Array) =>
    storage
      .write(path, bytes)
      .catch(() => downloads.discard().then(() => storage.write(path, bytes)))
      .catch(async (error) => {
        if (!isQuotaError(error)) throw error;
        await removeBlocks(storage).then(() => storage.write(path, bytes));
      });
  const segments = new Segments(
    { write, read: (path) => storage.read(path) },
    `${folder}/${prefix}`,
  );
  let isKept = true;
  const giveUp = async () => {
    isKept = false;
    await removeFiles((file) => file.startsWith(prefix)).catch(() => {});
  };
  const finish = async () => {
    const about: About = { name, prefix, segments: await segments.flush(), marks: downloads.marks };
    await writeText(storage, `${folder}/${ABOUT}`, JSON.stringify(about));
  };
  // Without locks, another process may be writing a pack of its own here.
  const isAbandoned = async (file: string) =>
    file !== ABOUT &&
    !file.startsWith(older?.prefix ?? ABOUT) &&
    (locks() !== undefined ||
      Date.now() - ((await storage.stat(`${folder}/${file}`))?.modified ?? 0) > ABANDONED_MS);
  await removeFiles(isAbandoned).catch(() => {});
  try {
    const loaded = await loadFromOrigin(request, downloads, async (piece) => {
      if (isKept) await segments.append(piece).catch(giveUp);
    });
    if (isKept) await finish().catch(giveUp);
    if (isKept && older) await removeFiles((file) => file.startsWith(older.prefix)).catch(() => {});
    await downloads.discard();
    return [loaded, isKept ? "saved" : "none"];
  } catch (error) {
    await giveUp();
    // Only a transfer that broke off is worth going on with.
    if (codeOf(error) !== "io") await downloads.discard();
    throw error;
  }
}

function locks(): LockManager | undefined {
  return globalThis.navigator?.locks;
}

function reporter({ onProgress }: ModelRequest<unknown>) {
  return (done: number, total: number) => onProgress({ phase: "download", done, total });
}

function loadFromOrigin<T>(
  request: ModelRequest<T>,
  downloads: Downloads,
  pack?: Source["pack"],
): Promise<T> {
  const { location, environment } = request;
  const open = async (name?: string) => {
    if ("path" in location) return (await environment.files?.open(location.path, name)) ?? null;
    if ("url" in location) {
      // A shard's name comes from the model, so it must not be read as a URL of its own.
      const url = name
        ? new URL(encodeURIComponent(name) + new URL(location.url).search, location.url).href
        : location.url;
      return downloads.open(url, !name || name.endsWith(".safetensors"));
    }
    const stream =
      "open" in location ? await location.open(name ?? "") : location.blobs[name ?? ""]?.stream();
    return stream ? chunksOf(stream) : null;
  };
  let isMissing = false;
  const openKnown = async (name?: string) => {
    if (!name && !location.isWhole) return null;
    const chunks = isMissing ? null : await open(name);
    isMissing ||= !name && !chunks;
    return chunks;
  };
  const loading = withSource(request, openKnown, pack).catch((error) => {
    throw isMissing
      ? new WeftlmError(
          "model_not_found",
          `there is no file at ${"url" in location ? location.url : "that path"}`,
        )
      : error;
  });
  return loading.finally(() => downloads.close());
}

async function withSource<T>(
  { load, check }: ModelRequest<T>,
  open: (name?: string) => Promise<Chunks | null>,
  pack?: Source["pack"],
): Promise<T> {
  const opened: Chunks[] = [];
  try {
    return await load({
      async open(name) {
        const chunks = await open(name);
        if (!chunks) return null;
        opened.push(chunks);
        return {
          async next() {
            check();
            return (await chunks.next()).value ?? null;
          },
        };
      },
      packs: pack !== undefined,
      pack: pack ?? (async () => {}),
    });
  } finally {
    await Promise.allSettled(opened.map((chunks) => chunks.return()));
  }
}
