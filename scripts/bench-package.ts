// Measures what a page and an edge worker pay for the package. It reads memory from Linux's /proc.

import { readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type BrowserContext, chromium, type Page } from "playwright-core";
import { importSdk, launchOptions, openSite } from "./browser.ts";
import { startWorker } from "./workerd.ts";

const RUNS = 5;
const LONG_PROMPT = "The weft crosses the warp, and the shuttle carries it back. ".repeat(100);

function memoryMb(pid: number | undefined, field: "VmHWM" | "VmRSS" | "RssFile"): number {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return (Number(status.match(new RegExp(`${field}:\\s*(\\d+)`))?.[1]) * 1024) / 1e6;
}

/** Returns a function that gives how far any page's process has grown at its peak. */
async function watchMemory(context: BrowserContext): Promise<() => number> {
  const session = await context.browser()?.newBrowserCDPSession();
  const { processInfo = [] } = (await session?.send("SystemInfo.getProcessInfo")) ?? {};
  const pages = processInfo.filter(({ type }) => type === "renderer");
  const before = pages.map(({ id }) => [id, memoryMb(id, "VmRSS")] as const);
  return () => Math.max(...before.map(([id, then]) => memoryMb(id, "VmHWM") - then));
}

/** Loads the model on a new visit. */
async function visit(context: BrowserContext, site: string, url: string) {
  const page = await context.newPage();
  await page.goto(site);
  const longTasks = await page.evaluateHandle(() => {
    const durations: number[] = [];
    new PerformanceObserver((list) =>
      durations.push(...list.getEntries().map((it) => it.duration)),
    ).observe({
      type: "longtask",
    });
    return durations;
  });
  const [sdk, growth, started] = [
    await importSdk(page),
    await watchMemory(context),
    performance.now(),
  ];
  const model = await sdk.evaluateHandle(({ load }, url) => load(url, { device: "cpu" }), url);
  return { page, model, longTasks, readyMs: performance.now() - started, peakMb: growth() };
}

/** From an abort until the engine has answered another call. */
function timeAbort(page: Page, model: Awaited<ReturnType<typeof visit>>["model"], prompt: string) {
  return page.evaluate(
    async ({ model, prompt }) => {
      const signal = AbortSignal.timeout(700 + Math.random() * 300);
      const outcome = await model
        .run({ prompt, maxTokens: 2000, signal })
        .catch((error) => error.name);
      if (outcome !== "TimeoutError") throw new Error("the run ended before its abort");
      const aborted = performance.now();
      await model.tokenize("");
      return performance.now() - aborted;
    },
    { model, prompt },
  );
}

export async function benchPackage(folder: string) {
  const [site, profile] = [await openSite(), await mkdtemp(join(tmpdir(), "weftlm-profile-"))];
  const { url } = await site.serve(folder);
  // Other contexts keep their storage in memory.
  const context = await chromium.launchPersistentContext(profile, launchOptions());
  const worker = await startWorker(url);
  try {
    const { page, model, longTasks, ...first } = await visit(context, site.server.url, url);
    const [prefill, decode]: [number[], number[]] = [[], []];
    for (let run = 0; run < RUNS; run++) {
      prefill.push(await timeAbort(page, model, `${run} ${LONG_PROMPT}`));
      decode.push(await timeAbort(page, model, "1, 2, 3, 4, 5, 6,"));
    }
    const weightsMb = await model.evaluate(({ info }) => info.weightBytes / 1e6);
    const mainThreadTasksOver50Ms = await longTasks.jsonValue();
    await page.close();
    const stored = [];
    for (let run = 0; run < RUNS; run++) {
      const { page, readyMs, peakMb } = await visit(context, site.server.url, url);
      stored.push({ readyMs, peakMb });
      await page.close();
    }
    await fetch(worker.url);
    const [idleMb, idleCodeMb] = [memoryMb(worker.pid, "VmRSS"), memoryMb(worker.pid, "RssFile")];
    const { text } = await (await fetch(`${worker.url}?q=Who leads the Lantern project?`)).json();
    return {
      weightsMb,
      firstLoad: first,
      storedLoads: stored,
      longestAbortMs: { prefill: Math.max(...prefill), decode: Math.max(...decode) },
      mainThreadTasksOver50Ms,
      workerd: {
        text,
        idleMb,
        peakGrowthMb: memoryMb(worker.pid, "VmHWM") - idleMb,
        // The part of that growth which is workerd's own program, paged in.
        codeGrowthMb: memoryMb(worker.pid, "RssFile") - idleCodeMb,
      },
    };
  } finally {
    await Promise.all([context.close(), worker.close(), site.close()]);
    await rm(profile, { recursive: true });
  }
}
