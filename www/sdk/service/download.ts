// Downloads that go on where they stopped. What has arrived is stored in segments until the load ends.

import { HUB } from "../client/locate.ts";
import { messageOf } from "../error.ts";
import { ABOUT, FOLDERS, nameFor, readJson, type Storage, writeText } from "../storage/storage.ts";
import { type Chunks, chunksOf } from "./environment.ts";
import { checksummed, SEGMENT_BYTES, Segments } from "./segments.ts";

interface About {
  name: string;
  version: string;
}

/** What tells one content of a URL from another, if its server says. */
export function markOf({ headers }: Response): string | undefined {
  return headers.get("etag")?.replace(/^W\//, "") ?? headers.get("last-modified") ?? undefined;
}

/** A date is too coarse to join two parts by, without the length. `from` is a range's start. */
function versionOf(response: Response, from: number): string | undefined {
  const [mark, length] = [markOf(response), response.headers.get("content-length")];
  return mark && length ? `${mark} ${from + Number(length)}` : undefined;
}

export class Downloads {
  /** Of each large file that was fetched, by its URL. */
  readonly marks: Record<string, string> = {};
  readonly #folders: string[] = [];
  readonly #onProgress: (done: number, total: number) => void;
  readonly #aborter = new AbortController();
  #storage: Storage | null;

  constructor(storage: Storage | null, onProgress: (done: number, total: number) => void) {
    this.#storage = storage;
    this.#onProgress = onProgress;
  }

  /** Resolves to null if there is no such file. Only weights are resumed and reported. */
  async open(url: string, isWeights: boolean): Promise<Chunks | null> {
    const storage = isWeights ? this.#storage : null;
    const folder = storage ? `${FOLDERS.download}/${await nameFor(url)}` : "";
    const earlier = storage && (await readJson<About>(storage, `${folder}/${ABOUT}`));
    const segmentsOf = async (it: Storage, version: string) =>
      new Segments(checksummed(it), `${folder}/${await nameFor(version)}-`);
    let kept = storage && earlier ? await (await segmentsOf(storage, earlier.version)).count() : 0;

    const rest = kept > 0 ? await this.#fetch(url, kept * SEGMENT_BYTES).catch(() => null) : null;
    if (rest?.status !== 206 || versionOf(rest, kept * SEGMENT_BYTES) !== earlier?.version)
      kept = 0;
    const isUsable = rest && (kept > 0 || rest.status === 200);
    if (!isUsable) await rest?.body?.cancel();
    const response = isUsable ? rest : await this.#fetch(url, 0);
    if (isMissing(url, response)) return null;
    if (!response.ok || !response.body)
      throw new Error(`could not fetch ${url}: HTTP status ${response.status}`);

    const version = versionOf(response, kept * SEGMENT_BYTES);
    const mark = markOf(response);
    if (isWeights && mark) this.marks[url] = mark;
    if (storage) this.#folders.push(folder);
    if (storage && version && kept === 0) {
      const about = JSON.stringify({ name: url, version } satisfies About);
      await storage
        .remove(folder)
        .then(() => writeText(storage, `${folder}/${ABOUT}`, about))
        .catch(() => this.discard());
    }
    const segments = storage && version ? await segmentsOf(storage, version) : null;
    return this.#read(url, response, segments, kept, isWeights);
  }

  /** Stops every transfer. */
  close() {
    this.#aborter.abort();
  }

  /** Removes what was stored, and stores no more. */
  async discard() {
    const storage = this.#storage;
    this.#storage = null;
    for (const folder of this.#folders) await storage?.remove(folder).catch(() => {});
  }

  async *#read(
    url: string,
    response: Response,
    segments: Segments | null,
    kept: number,
    reports: boolean,
  ): Chunks {
    let done = kept * SEGMENT_BYTES;
    const total = done + Number(response.headers.get("content-length"));
    if (segments) yield* segments.read(kept);
    try {
      for await (const chunk of chunksOf(response.body as ReadableStream<Uint8Array>)) {
        if (this.#storage) await segments?.append(chunk).catch(() => this.discard());
        const isDue = (done + chunk.length) >> 20 !== done >> 20;
        done += chunk.length;
        if (reports && (isDue || done === total)) this.#onProgress(done, Math.max(total, done));
        yield chunk;
      }
      if (reports && done < total) throw new Error("the server ended it early");
    } catch (error) {
      throw new Error(
        `the download of ${url} stopped at byte ${done} of ${total}: ${messageOf(error)}`,
      );
    }
  }

  #fetch(url: string, from: number): Promise<Response> {
    const headers: HeadersInit = from > 0 ? { range: `bytes=${from}-` } : {};
    // The browser's cache would hold a second copy, and could give a damaged one back.
    const cache = this.#storage ? { cache: "no-store" as const } : {};
    return fetch(url, { headers, signal: this.#aborter.signal, ...cache }).catch((error) => {
      throw new Error(`could not fetch ${url}: ${messageOf(error)}`);
    });
  }
}

function isMissing(url: string, { ok, status, headers }: Response): boolean {
  // The Hub answers 401 for a model that does not exist, so as not to reveal private ones.
  // Buckets answer 403 for the same reason.
  const isHidden = status === (url.startsWith(HUB) ? 401 : 403);
  // The server of a single-page app answers any unknown path with the app.
  const isPage = ok && headers.get("content-type")?.startsWith("text/html") === true;
  return status === 404 || isHidden || isPage;
}
