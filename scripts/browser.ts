// Runs a production build of the page, and the package beside it, in headless Chromium on loopback.

import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium, type JSHandle, type Page } from "playwright-core";
import { build } from "vite";
import { LOOPBACK, type Server, serveFolder } from "./serve.ts";
import { chromiumPath } from "./setup.js";
import { root } from "./shell.js";

export type Sdk = typeof import("../dist/index.js");
export type Site = Awaited<ReturnType<typeof openSite>>;

export function launchOptions() {
  const args = [
    // Where there is no GPU, this gives WebGPU a software adapter.
    "--enable-unsafe-webgpu",
    `--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE ${LOOPBACK}`,
  ];
  return { executablePath: chromiumPath(), args };
}

export async function openSite() {
  const bundle = await mkdtemp(join(tmpdir(), "weftlm-site-"));
  await build({
    root: join(root, "www", "demo"),
    logLevel: "warn",
    build: { outDir: join(bundle, "page"), emptyOutDir: true },
  });
  await cp(join(root, "dist"), join(bundle, "weftlm"), { recursive: true });
  await writeFile(join(bundle, "index.html"), "<!doctype html>");
  const browser = await chromium.launch(launchOptions());
  const servers: Server[] = [];

  /** On an origin of its own. */
  async function serve(folder: string): Promise<Server> {
    const server = await serveFolder(folder);
    servers.push(server);
    return server;
  }
  const server = await serve(bundle);

  /** Each has a storage of its own. */
  async function openPage(url = server.url) {
    const page = await (await browser.newContext()).newPage();
    await page.goto(url);
    return page;
  }

  async function close() {
    await browser.close();
    await Promise.all(servers.map((server) => server.close()));
    await rm(bundle, { recursive: true });
  }

  return { server, pageUrl: `${server.url}page/`, serve, openPage, close };
}

export function importSdk(page: Page): Promise<JSHandle<Sdk>> {
  return page.evaluateHandle<Sdk>('import("/weftlm/index.js")');
}
