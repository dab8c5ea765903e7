// Which blocks are encoded, and what the last edit or answer did to them.

import { effect, signal } from "@preact/signals";
import type { BlockState } from "weftlm";
import { report } from "./notice.ts";
import { live } from "./runtime.ts";
import { graph } from "./workspace.ts";

export const STATES = {
  blank: "Not encoded",
  cached: "Cached",
  fresh: "Just computed",
  stale: "Invalidated",
} as const;
export type State = keyof typeof STATES;

export const states = signal(new Map<string, State>());
export const selectedBlock = signal<string>();
export const indexing = signal<{ done: number; total: number; stop(): void }>();

let known = new Map<string, BlockState>();
let asking: AbortController | undefined;

/** On a large graph this takes a while, which a question should not wait for. */
export function stopRefreshing() {
  asking?.abort();
}

export async function refreshStates() {
  stopRefreshing();
  asking = new AbortController();
  const blocks = await live.peek()?.states({ signal: asking.signal }).catch(report);
  if (!blocks) return;
  const stateOf = ({ id, key, isEncoded }: BlockState): State => {
    const before = known.get(id);
    if (isEncoded) return before && !before.isEncoded ? "fresh" : "cached";
    return (before?.isEncoded && before.key !== key) || states.peek().get(id) === "stale"
      ? "stale"
      : "blank";
  };
  states.value = new Map(blocks.map((block) => [block.id, stateOf(block)]));
  known = new Map(blocks.map((block) => [block.id, block]));
}

export async function encodeAll() {
  const aborter = new AbortController();
  const onProgress = ({ done = 0, total = 1 }) => {
    indexing.value = { done, total, stop: () => aborter.abort() };
  };
  onProgress({});
  await live.peek()?.index({ signal: aborter.signal, onProgress }).catch(report);
  indexing.value = undefined;
  await refreshStates();
}

effect(() => {
  if (live.value) return;
  known = new Map();
  states.value = new Map();
});

effect(() => {
  // The edit itself must reach the model first.
  if (live.value && graph.value) queueMicrotask(refreshStates);
});
