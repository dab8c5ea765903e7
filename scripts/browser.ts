// Runs a production build of the page and the SDK in headless Chromium, on loopback.

import { mkdtemp, rm } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium, type JSHandle, type Page } from "playwright-core";
import { build, preview } from "vite";
import { chromiumPath } from "./setup.js";
import { root } from "./shell.js";

export type Sdk = typeof import("weftlm");
export type Site = Awaited<ReturnType<typeof openSite>>;

const LOOPBACK = "127.0.0.1";
const CHROMIUM_FLAGS = [
  // Where there is no GPU, this gives WebGPU a software adapter.
  "--enable-unsafe-webgpu",
  `--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE ${LOOPBACK}`,
];

export async function openSite() {
  const bundle = await mkdtemp(join(tmpdir(), "weftlm-site-"));
  await buildSite(bundle);
  const browser = await chromium.launch({ executablePath: chromiumPath(), args: CHROMIUM_FLAGS });
  const servers: { close(): Promise<void> }[] = [];

  /** Returns the URL of a folder, on an origin of its own. */
  async function serve(folder: string): Promise<string> {
    const server = await preview({
      configFile: false,
      appType: "mpa",
      build: { outDir: folder },
      preview: { host: LOOPBACK, port: 0 },
    });
    servers.push(server);
    const { port } = server.httpServer.address() as AddressInfo;
    return `http://${LOOPBACK}:${port}/`;
  }
  const siteUrl = await serve(bundle);

  async function openPage() {
    const page = await browser.newPage();
    await page.goto(siteUrl);
    return page;
  }

  async function close() {
    await browser.close();
    await Promise.all(servers.map((server) => server.close()));
    await rm(bundle, { recursive: true });
  }

  return { serve, openPage, close };
}

export function importSdk(page: Page): Promise<JSHandle<Sdk>> {
  return page.evaluateHandle<Sdk>('import("/weftlm.js")');
}

/** Builds the page, with the SDK beside it as `weftlm.js`. */
async function buildSite(outDir: string) {
  const demo = join(root, "www", "demo");
  await build({
    root: demo,
    logLevel: "warn",
    build: {
      outDir,
      emptyOutDir: true,
      rolldownOptions: {
        input: { page: join(demo, "index.html"), weftlm: join(root, "www", "sdk", "index.ts") },
        preserveEntrySignatures: "strict",
        output: { entryFileNames: "[name].js" },
      },
    },
  });
}
