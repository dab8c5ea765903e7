// The public functions, given what differs between a browser, Node and an edge worker.

import type {
  Asset,
  AssetName,
  Assets,
  ImportedGraph,
  ImportFile,
  Location,
  OpenChannel,
  Progress,
} from "../protocol.ts";
import type { Fact, LoadOptions } from "../types.ts";
import { type Abortable, Connection } from "./connection.ts";
import type { ModelSource } from "./locate.ts";
import { Model } from "./model.ts";

export interface Platform {
  open: OpenChannel;
  locate(model: ModelSource): Location;
  /** The package's own. */
  assets: Assets;
  /** What relative URLs start from. */
  base?: string;
}

export interface AssetOptions {
  /** The URL of a copy of the package's `dist` folder, or the places of single files. */
  assets?: string | URL | Partial<Record<AssetName, Asset | URL>>;
}

export interface LoadModelOptions extends LoadOptions, AssetOptions, Abortable {
  onProgress?: (progress: Progress) => void;
  /** A BERT model, for `embed`. Graphs are then also searched and linked by meaning. */
  embedder?: ModelSource;
  /** For the CPU, where the host has threads. Default: one for each core, up to 4. */
  threads?: number;
  /** `false` stores nothing. In Node and Deno, a folder in place of the user's cache folder. */
  storage?: string | false;
}

/** Files that a user picked or dropped, any others with their paths, or in Node and Deno a path. */
export type ImportSource = Iterable<File | { path: string; content: BlobPart }> | File | string;

export async function load(
  platform: Platform,
  model: ModelSource,
  { onProgress, signal, embedder, threads, storage, assets, ...options }: LoadModelOptions,
): Promise<Model> {
  const input = {
    model: platform.locate(model),
    embedder: embedder === undefined ? undefined : platform.locate(embedder),
    assets: resolveAssets(platform, assets),
    options,
    threads,
    storage,
  };
  const connection = new Connection(platform.open);
  try {
    return new Model(
      connection,
      await connection.call("load", input, signal, onProgress),
      platform.base,
    );
  } catch (error) {
    connection.close();
    throw error;
  }
}

export function importers(platform: () => Platform) {
  async function read(
    as: "graph" | "facts",
    source: ImportSource,
    options: AssetOptions & Abortable,
  ) {
    const files = typeof source === "string" ? source : listFiles(source);
    const input = { as, files, assets: resolveAssets(platform(), options.assets) };
    const connection = new Connection(platform().open);
    return connection.call("import", input, options.signal).finally(() => connection.close());
  }
  return {
    /** Makes one graph of notes, tables, JSON, GraphML, RDF or SMILES. It needs no model. */
    importGraph: (source: ImportSource, options: AssetOptions & Abortable = {}) =>
      read("graph", source, options) as Promise<ImportedGraph>,
    /** Reads the facts of tables, JSON, RDF or a KB file. It needs no model. */
    importFacts: (source: ImportSource, options: AssetOptions & Abortable = {}) =>
      read("facts", source, options) as Promise<Fact[]>,
  };
}

function listFiles(source: Exclude<ImportSource, string>): ImportFile[] {
  return Array.from(source instanceof Blob ? [source] : source, (file) =>
    file instanceof Blob
      ? // A picked folder's own name is no part of its notes' ids, as on the command line.
        { path: file.webkitRelativePath?.replace(/^[^/]*\//, "") || file.name, content: file }
      : { path: file.path, content: new Blob([file.content]) },
  );
}

function resolveAssets(
  { assets: own, base }: Platform,
  given: AssetOptions["assets"] = {},
): Assets {
  const isUrl = (it: unknown) => typeof it === "string" || it instanceof URL;
  const inFolder = (name: string) =>
    `${String(given).replace(/\/?$/, "/")}${name.startsWith("Smol") ? `calibration/${name}.safetensors` : `wasm/${name}_bg.wasm`}`;
  const places = isUrl(given)
    ? Object.keys(own).map((name) => [name, inFolder(name)])
    : Object.entries(given);
  const resolved = places.map(([name, it]) => [name, isUrl(it) ? new URL(it, base).href : it]);
  // A build that was given must not lose to a faster one of the package's own.
  const others = places.some(([name]) => name === "simd")
    ? { relaxed: undefined, threads: undefined }
    : {};
  return { ...own, ...others, ...Object.fromEntries(resolved) };
}
