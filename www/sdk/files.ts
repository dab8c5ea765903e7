// Where a model's files are, and how they are fetched.

import { WeftlmError } from "./error.ts";

const HUB = "https://huggingface.co/";
const HUB_NAME = /^\w[\w.-]*\/[\w.-]+$/;

export function hubFolder(name: string): string {
  return `${HUB}${name}/resolve/main/`;
}

/** The folder that a Hugging Face name or a URL stands for. `base` resolves a relative URL. */
export function modelFolder(model: string, base: string): string {
  if (HUB_NAME.test(model)) return hubFolder(model);
  if (!URL.canParse(model, base)) {
    throw new WeftlmError("invalid_request", `"${model}" is neither a model's name nor a URL`);
  }
  const folder = new URL(model, base);
  if (!folder.pathname.endsWith("/")) folder.pathname += "/";
  return folder.href;
}

/** Starts to download a file. Resolves to null if the folder has no such file. */
export async function openFile(
  folder: string,
  name: string,
): Promise<ReadableStream<Uint8Array> | null> {
  // A shard's name comes from the model, so it must not be read as a URL of its own.
  const url = new URL(encodeURIComponent(name), folder);
  const response = await fetch(url).catch((error: Error) => {
    throw new Error(`could not fetch ${url}: ${error.message}`);
  });
  if (isMissing(folder, response)) return null;
  if (!response.ok) throw new Error(`could not fetch ${url}: HTTP status ${response.status}`);
  return response.body;
}

function isMissing(folder: string, { ok, status, headers }: Response): boolean {
  // The Hub answers 401 for a model that does not exist, so as not to reveal private ones.
  const hiddenByHub = status === 401 && folder.startsWith(HUB);
  // The server of a single-page app answers any unknown path with the app.
  const isPage = ok && headers.get("content-type")?.startsWith("text/html") === true;
  return status === 404 || hiddenByHub || isPage;
}
