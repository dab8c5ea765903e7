// The package's own files. Bundlers find them only if each URL is spelt out like this.

import type { Assets } from "./protocol.ts";

export function ownAssets(): Assets {
  return {
    simd: new URL("./wasm/simd_bg.wasm", import.meta.url).href,
    relaxed: new URL("./wasm/relaxed_bg.wasm", import.meta.url).href,
    threads: new URL("./wasm/threads_bg.wasm", import.meta.url).href,
    import: new URL("./wasm/import_bg.wasm", import.meta.url).href,
    schema: new URL("./wasm/schema_bg.wasm", import.meta.url).href,
    "SmolLM2-135M-Instruct": new URL(
      "./calibration/SmolLM2-135M-Instruct.safetensors",
      import.meta.url,
    ).href,
    "SmolLM2-360M-Instruct": new URL(
      "./calibration/SmolLM2-360M-Instruct.safetensors",
      import.meta.url,
    ).href,
    "SmolLM2-1.7B-Instruct": new URL(
      "./calibration/SmolLM2-1.7B-Instruct.safetensors",
      import.meta.url,
    ).href,
  };
}
