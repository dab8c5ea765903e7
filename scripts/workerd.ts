// Runs examples/worker under workerd, where it can reach only one server on loopback.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { build } from "vite";
import { LOOPBACK } from "./serve.ts";
import { root } from "./shell.js";

/** `model` is the URL of a model's folder. */
export async function startWorker(model: string) {
  const folder = await mkdtemp(join(tmpdir(), "weftlm-worker-"));
  // As wrangler does, this leaves the wasm to the runtime.
  await build({
    configFile: false,
    logLevel: "warn",
    build: {
      outDir: folder,
      emptyOutDir: true,
      lib: {
        entry: join(root, "examples", "worker", "index.js"),
        formats: ["es"],
        fileName: () => "index.js",
      },
      rolldownOptions: { external: /\.wasm$/, output: { paths: () => "./simd.wasm" } },
    },
  });
  await cp(join(root, "dist", "wasm", "simd_bg.wasm"), join(folder, "simd.wasm"));
  await writeFile(join(folder, "config.capnp"), config(model));
  const binary: string = createRequire(import.meta.url)("workerd").default;
  const child = spawn(binary, ["serve", join(folder, "config.capnp"), "--control-fd=3"], {
    stdio: ["ignore", "inherit", "inherit", "pipe"],
  });
  const ended = once(child, "exit");
  const listening = once(child.stdio[3] as Readable, "data");
  const [message] = await Promise.race([
    listening,
    ended.then(() => Promise.reject(new Error("workerd ended"))),
  ]);
  async function close() {
    child.kill("SIGKILL");
    await ended;
    await rm(folder, { recursive: true });
  }
  return { url: `http://${LOOPBACK}:${JSON.parse(String(message)).port}/`, pid: child.pid, close };
}

function config(model: string): string {
  return `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "models", external = (address = "${new URL(model).host}", http = ())),
        (name = "main", worker = (
          modules = [(name = "index.js", esModule = embed "index.js"), (name = "simd.wasm", wasm = embed "simd.wasm")],
          compatibilityDate = "2026-12-01",
          bindings = [(name = "MODEL", text = "${model}")],
          globalOutbound = "models",
        )),
      ],
      sockets = [(name = "http", address = "${LOOPBACK}:0", http = (), service = "main")],
    );`;
}
