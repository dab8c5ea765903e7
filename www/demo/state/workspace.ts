// The user's notes, facts and conversations, kept in IndexedDB.

import { computed, signal } from "@preact/signals";
import { createStore, del, get, set, values } from "idb-keyval";
import type { Block, Edge, Exchange, Fact } from "weftlm";
import notes from "../samples/notes.json";
import papers from "../samples/papers.json";
import realm from "../samples/realm.json";
import { notice } from "./notice.ts";

export type Row = Fact & { id: string };

export interface Workspace {
  id: string;
  name: string;
  questions: string[];
  graph: { blocks: Block[]; edges: Edge[] };
  facts: Row[];
  exchanges: Exchange[];
}

const SAMPLES: Workspace[] = Object.entries({ notes, papers, realm }).map(([id, sample]) => ({
  id,
  exchanges: [],
  ...sample,
}));
const LAST_OPEN = "weftlm-workspace";

const store = createStore("weftlm-demo", "workspaces");
const otherTabs = new BroadcastChannel("weftlm-demo");
const saved = signal<Workspace[]>([]);
const openId = signal(localStorage.getItem(LAST_OPEN));

/** A sample is saved only once it is changed. */
export const workspaces = computed(() => [
  ...new Map([...SAMPLES, ...saved.value].map((it) => [it.id, it])).values(),
]);
export const workspace = computed(
  () =>
    workspaces.value.find(({ id }) => id === openId.value) ?? (workspaces.value[0] as Workspace),
);
export const workspaceId = computed(() => workspace.value.id);
export const graph = computed(() => workspace.value.graph);
export const facts = computed(() => workspace.value.facts);
export const isSample = computed(() => SAMPLES.some(({ id }) => id === workspaceId.value));

function unsaved(error: Error) {
  const text = `This browser could not keep your work (${error.message}). Export it before you leave.`;
  notice.value = { text, isError: true };
}

function remember(id: string, content: Workspace | undefined) {
  saved.value = [...saved.value.filter((it) => it.id !== id), ...(content ? [content] : [])];
}

export async function restoreWorkspaces() {
  saved.value = (await values<Workspace>(store).catch(unsaved)) ?? [];
  otherTabs.onmessage = async ({ data: id }) => {
    const theirs = await get<Workspace>(id, store);
    const ours = workspaces.value.find((it) => it.id === id);
    // A new copy of the same notes or facts would count as an edit.
    const kept = <T>(old: T | undefined, now: T) =>
      old && JSON.stringify(old) === JSON.stringify(now) ? old : now;
    remember(
      id,
      theirs && {
        ...theirs,
        graph: kept(ours?.graph, theirs.graph),
        facts: kept(ours?.facts, theirs.facts),
      },
    );
  };
}

async function save(id: string, content: Workspace | undefined) {
  remember(id, content);
  await (content ? set(id, content, store) : del(id, store)).then(
    () => otherTabs.postMessage(id),
    unsaved,
  );
}

export function openWorkspace(id: string) {
  openId.value = id;
  localStorage.setItem(LAST_OPEN, id);
}

export function createWorkspace(content: Pick<Workspace, "name"> & Partial<Workspace>) {
  const id = `${Date.now()}-${Math.random()}`;
  save(id, {
    questions: [],
    graph: { blocks: [], edges: [] },
    facts: [],
    exchanges: [],
    ...content,
    id,
  });
  openWorkspace(id);
}

/** A sample goes back to how it was. */
export function deleteWorkspace(): Promise<void> {
  return save(workspaceId.value, undefined);
}

export function change(changes: Partial<Workspace>) {
  save(workspaceId.value, { ...workspace.value, ...changes });
}

/** Whether each block has an id of its own, and each edge two ends. */
export function isWhole({ blocks, edges }: Workspace["graph"]): boolean {
  const ids = new Set(blocks.map(({ id }) => id));
  return (
    ids.size === blocks.length && edges.every((it) => ids.has(it.source) && ids.has(it.target))
  );
}

export function putBlock(block: Block) {
  const { blocks, edges } = graph.value;
  const isNew = !blocks.some(({ id }) => id === block.id);
  const changed = isNew
    ? [...blocks, block]
    : blocks.map((old) => (old.id === block.id ? block : old));
  change({ graph: { blocks: changed, edges } });
}

export function removeBlock(id: string) {
  const blocks = graph.value.blocks.filter((block) => block.id !== id);
  const edges = graph.value.edges.filter(({ source, target }) => source !== id && target !== id);
  change({ graph: { blocks, edges } });
}

export function setEdge(edge: Edge, isPresent: boolean) {
  // An end can be deleted while the edge is being drawn.
  if (!isWhole({ ...graph.value, edges: [edge] })) return;
  const others = graph.value.edges.filter(
    (it) => it.source !== edge.source || it.target !== edge.target,
  );
  change({ graph: { ...graph.value, edges: isPresent ? [...others, edge] : others } });
}

/** They get the next free numbers as ids. */
export function addFacts(added: Fact[]) {
  const last = facts.value.reduce((most, { id }) => Math.max(most, Number(id) || 0), 0);
  change({
    facts: [...facts.value, ...added.map((fact, at) => ({ ...fact, id: `${last + 1 + at}` }))],
  });
}
