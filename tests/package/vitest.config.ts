import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { tools } from "../../scripts/shell.js";

const MINUTE = 60_000;

export default defineConfig({
  cacheDir: join(tools, "vitest"),
  test: {
    dir: "tests/package",
    // The package is tested as it was built.
    server: { deps: { external: [/\/dist\//] } },
    // Files take turns, since software WebGPU uses every core.
    fileParallelism: false,
    testTimeout: 5 * MINUTE,
    // The first run downloads a model.
    hookTimeout: 10 * MINUTE,
    reporters: "verbose",
  },
});
