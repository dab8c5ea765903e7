import { defineConfig } from "vite";

// The CPU backend has threads only on a page that is isolated.
const headers = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

export default defineConfig({
  // Relative, so that the site works under any path.
  base: "./",
  build: { outDir: "../dist", emptyOutDir: true },
  // Only a worker imports it, and finding it late would reload the page.
  optimizeDeps: { include: ["d3-force"] },
  server: { headers },
  preview: { headers },
});
