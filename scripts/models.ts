// Keeps local copies of models, so that the browser under test needs only loopback.

import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { HUB } from "../www/sdk/client/locate.ts";
import { tools } from "./shell.js";

export const SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";

const SHARD_INDEX = "model.safetensors.index.json";
const FILES = [
  "config.json",
  "generation_config.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "chat_template.jinja",
  "model.safetensors",
  SHARD_INDEX,
];

/** Returns the folder of a Hugging Face model, which is downloaded on first use. */
export async function downloadModel(name: string): Promise<string> {
  const folder = join(tools, "models", name);
  if (existsSync(folder)) return folder;

  console.error(`Downloading ${name}`);
  const partial = `${folder}.partial`;
  await rm(partial, { recursive: true, force: true });
  await mkdir(partial, { recursive: true });
  const download = async (file: string) => {
    const { ok, status, body } = await fetch(`${HUB}${name}/resolve/main/${file}`);
    if (ok && body) await writeFile(join(partial, file), body);
    else if (status !== 404) throw new Error(`${file} of ${name}: HTTP status ${status}`);
  };
  await Promise.all(FILES.map(download));
  if (!existsSync(join(partial, "config.json")))
    throw new Error(`Hugging Face has no model ${name}`);
  await Promise.all((await shardNames(partial)).map(download));
  await rename(partial, folder);
  return folder;
}

async function shardNames(folder: string): Promise<string[]> {
  const path = join(folder, SHARD_INDEX);
  if (!existsSync(path)) return [];
  const index: { weight_map: Record<string, string> } = JSON.parse(await readFile(path, "utf8"));
  return [...new Set(Object.values(index.weight_map).map((file) => basename(file)))];
}
