// Where the model that a user names is.

import { WeftlmError } from "../error.ts";
import type { Location, OpenFile } from "../protocol.ts";

/**
 * A Hugging Face name, with a GGUF file's path after it if need be; the URL or the path of a folder
 * or a GGUF file; a GGUF file; the files of a folder; or, at the edge, a function that opens them.
 */
export type ModelSource = string | URL | Blob | Iterable<File> | OpenFile;

export const HUB = "https://huggingface.co/";
const HUB_NAME = /^(\w[\w.-]*\/\w[\w.-]*)(?:\/((?:\w[\w.-]*\/)*\w[\w.-]*\.gguf))?$/;

/** `base` resolves a relative URL. */
export function locate(model: ModelSource, base?: string): Location {
  if (typeof model === "function") return { open: model, isWhole: false };
  if (model instanceof Blob) return { blobs: { "": model }, isWhole: true };
  if (typeof model === "string" || model instanceof URL) return locateUrl(String(model), base);
  if (!model?.[Symbol.iterator]) throw new WeftlmError("invalid_request", "no model was named");
  const [only, ...others] = model;
  if (only && others.length === 0) return locate(only);
  const named = only ? [only, ...others].map((file) => [file.name, file]) : [];
  return { blobs: Object.fromEntries(named), isWhole: false };
}

function locateUrl(model: string, base?: string): Location {
  const [, name, file = ""] = (model.match(HUB_NAME) ?? []) as (string | undefined)[];
  const isName = name !== undefined && (file !== "" || !name.endsWith(".gguf"));
  const address = isName ? `${HUB}${name}/resolve/main/${file}` : model;
  if (!URL.canParse(address, base)) {
    throw new WeftlmError("model_not_found", `"${model}" is not a model's name, URL or path`);
  }
  const url = new URL(address, base);
  const isWhole = url.protocol === "blob:" || /\.gguf$/i.test(url.pathname);
  if (!isWhole && !url.pathname.endsWith("/")) url.pathname += "/";
  return { url: url.href, isWhole };
}
