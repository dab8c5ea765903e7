// Serves a folder on loopback, with ranges and CORS, and notes what is asked for.

import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join } from "node:path";

export const LOOPBACK = "127.0.0.1";
const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".wasm": "application/wasm",
};

export interface Server {
  url: string;
  requests: { method?: string; path: string; range?: string }[];
  /** Faults to act out. */
  faults: { isDown?: boolean; ignoresRange?: boolean; cutAt?: number };
  close(): Promise<void>;
}

/** A page with `isolated` in its query is cross-origin isolated. */
export async function serveFolder(folder: string): Promise<Server> {
  const served: Pick<Server, "requests" | "faults"> = { requests: [], faults: {} };

  async function answer({ url = "", method, headers }: IncomingMessage, response: ServerResponse) {
    const { isDown, ignoresRange, cutAt } = served.faults;
    if (isDown) return response.destroy();
    const { pathname, searchParams } = new URL(url, `http://${LOOPBACK}`);
    served.requests.push({ method, path: pathname, range: headers.range });
    const file = join(folder, pathname.replace(/\/$/, "/index.html"));
    const found = await stat(file).catch(() => null);
    response.setHeader("access-control-allow-origin", "*");
    if (!found?.isFile()) return response.writeHead(404).end();

    const start = ignoresRange ? 0 : Number(headers.range?.match(/\d+/) ?? 0);
    const isIsolated = searchParams.has("isolated") || extname(file) === ".js";
    response.writeHead(start > 0 ? 206 : 200, {
      "content-type": TYPES[extname(file)] ?? "application/octet-stream",
      "content-length": found.size - start,
      "last-modified": found.mtime.toUTCString(),
      "cache-control": "no-cache",
      ...(start > 0 && { "content-range": `bytes ${start}-${found.size - 1}/${found.size}` }),
      ...(isIsolated && {
        "cross-origin-opener-policy": "same-origin",
        "cross-origin-embedder-policy": "require-corp",
      }),
    });
    if (method === "HEAD") return response.end();
    if (cutAt === undefined || cutAt >= found.size)
      return createReadStream(file, { start }).pipe(response);
    const part = createReadStream(file, { start, end: cutAt - 1 });
    // A client may drop what it has not read by the time of the cut.
    part.on("end", () => setTimeout(() => response.destroy(), 1000)).pipe(response, { end: false });
  }

  const server = createServer(answer);
  await new Promise<void>((resolve) => server.listen(0, LOOPBACK, resolve));
  const close = async () => void server.close().closeAllConnections();
  return Object.assign(served, {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/`,
    close,
  });
}
