// The loaded model, and its copies of the open workspace's graph and facts.

import { computed, effect, signal } from "@preact/signals";
import {
  type Device,
  type Kb,
  type LiveGraph,
  load,
  type Model,
  type ModelSource,
  type Progress,
  storage,
} from "weftlm";
import { notice, report } from "./notice.ts";
import { facts, graph, type Row, workspaceId } from "./workspace.ts";

export const MODELS = [
  { name: "HuggingFaceTB/SmolLM2-135M-Instruct", label: "SmolLM2 135M, quickest", megabytes: 271 },
  {
    name: "HuggingFaceTB/SmolLM2-360M-Instruct",
    label: "SmolLM2 360M, better answers",
    megabytes: 726,
  },
  {
    name: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    label: "SmolLM2 1.7B, needs a GPU",
    megabytes: 3425,
  },
];
const LAST_MODEL = "weftlm-model";

export const model = signal<Model>();
export const modelName = signal("");
export const loading = signal<{ progress?: Progress; stop(): void }>();
/** Both hold every edit that has been made, as far as any later call can tell. */
export const live = signal<LiveGraph>();
export const kb = signal<Promise<Kb | undefined>>();
/** Counts edits, since an answer from before one cannot be run again. */
export const revision = signal(0);

export const completeFacts = computed(() =>
  facts.value.filter(
    ({ subject, relation, object }) => subject.trim() && relation.trim() && object.trim(),
  ),
);

export async function loadModel(source: ModelSource, name: string, device: Device) {
  const aborter = new AbortController();
  const stop = () => aborter.abort();
  [loading.value, notice.value] = [{ stop }, undefined];
  await unloadModel();
  try {
    const onProgress = (progress: Progress) => {
      if (progress.phase === "load") loading.value = { progress, stop };
    };
    model.value = await load(source, { device, onProgress, signal: aborter.signal });
    modelName.value = name;
    if (model.value.info.storage !== "none")
      localStorage.setItem(LAST_MODEL, JSON.stringify({ name, device }));
  } catch (error) {
    report(error);
  } finally {
    loading.value = undefined;
  }
}

export async function unloadModel() {
  const old = model.value;
  model.value = undefined;
  localStorage.removeItem(LAST_MODEL);
  await old?.dispose();
}

/** Only if it is still stored: a download waits for a click. */
export async function resumeModel() {
  const last: { name: string; device: Device } | null = JSON.parse(
    localStorage.getItem(LAST_MODEL) ?? "null",
  );
  const stored = last
    ? await storage()
        .list()
        .catch(() => [])
    : [];
  const isLast = (url: string) => last !== null && url.includes(last.name.replace(/^\.\//, ""));
  if (last && stored.some(({ kind, name }) => kind === "model" && isLast(name))) {
    await loadModel(last.name, last.name, last.device);
  }
}

/** Leaves out each fact that is refused, and says so. */
async function makeKb(loaded: Model, rows: Row[]): Promise<Kb | undefined> {
  try {
    return await loaded.kb(rows);
  } catch (error) {
    const [, number, cause] = /row (\d+): (.*)/.exec(String(error)) ?? [];
    const refused = rows[Number(number) - 1];
    report(refused ? new Error(`Fact ${refused.id} is left out: ${cause}.`) : error);
    return (
      refused &&
      makeKb(
        loaded,
        rows.filter((row) => row !== refused),
      )
    );
  }
}

effect(() => {
  // Another workspace gets a graph of its own, with none of this one's history of edits.
  const loaded = workspaceId.value ? model.value : undefined;
  let isWanted = true;
  live.value = undefined;
  const made = loaded?.graph();
  made?.then((graph) => (live.value = isWanted ? graph : live.peek()), report);
  return () => {
    isWanted = false;
    made?.then((it) => it.dispose()).catch(() => {});
  };
});

effect(() => {
  live.value?.replace(graph.value).catch(report);
  revision.value = revision.peek() + 1;
});

effect(() => {
  const [loaded, rows] = [model.value, completeFacts.value];
  const made = loaded?.info.calibration && rows.length > 0 ? makeKb(loaded, rows) : undefined;
  kb.value = made;
  revision.value = revision.peek() + 1;
  return () => void made?.then((it) => it?.dispose()).catch(() => {});
});
