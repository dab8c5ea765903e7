// Getting notes into the page, and a workspace out of it.

import { importFacts, importGraph } from "weftlm";
import { notice, report } from "./notice.ts";
import { addFacts, createWorkspace, isWhole, type Workspace, workspace } from "./workspace.ts";

const FORMAT = "weftlm-workspace";
const VERSION = 1;

type Picked = { path: string; content: File };

export function exportWorkspace() {
  const { id: _, ...content } = workspace.value;
  const json = JSON.stringify({ format: FORMAT, version: VERSION, ...content }, null, 1);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  link.download = "weftlm-workspace.json";
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Makes a new workspace, so that nothing is replaced. */
async function importNotes(files: Picked[], name: string) {
  const [only] = files;
  const text = files.length === 1 && only?.path.endsWith(".json") ? await only.content.text() : "";
  if (text.slice(0, 100).includes(`"${FORMAT}"`)) return importWorkspace(JSON.parse(text));
  const { graph, missingLinks } = await importGraph(files);
  const { blocks, edges = [] } = graph;
  createWorkspace({ name, graph: { blocks, edges } });
  const skipped = missingLinks > 0 ? ` Links that lead nowhere: ${missingLinks}.` : "";
  notice.value = {
    text: `Imported ${blocks.length} blocks and ${edges.length} edges.${skipped}`,
    isError: false,
  };
}

async function importWorkspace(file: Workspace & { version: number }) {
  if (file.version !== VERSION)
    throw new Error(`This page cannot read a workspace of version ${file.version}.`);
  const hasTexts = (list: unknown, ...fields: string[]) =>
    Array.isArray(list) &&
    list.every((item) => fields.every((field) => typeof item?.[field] === "string"));
  const { name, graph, facts, exchanges, questions } = file;
  const isSound =
    hasTexts(graph?.blocks, "id", "text") &&
    hasTexts(graph?.edges, "source", "target") &&
    hasTexts(facts, "id", "subject", "relation", "object") &&
    hasTexts(exchanges, "question", "answer") &&
    Array.isArray(questions);
  if (!isSound)
    throw new Error(
      "The workspace file is damaged: its blocks, edges, facts or questions are not all text.",
    );
  if (!isWhole(graph))
    throw new Error(
      "The workspace file is damaged: two blocks have one id, or an edge lacks an end.",
    );
  createWorkspace({
    name: String(name),
    graph,
    facts,
    exchanges,
    questions: questions.map(String),
  });
  notice.value = { text: `Imported the workspace “${name}”.`, isError: false };
}

export function importPicked(files: File[]) {
  const [folder = "", ...rest] = files[0]?.webkitRelativePath.split("/") ?? [];
  const pathOf = (file: File) =>
    rest.length > 0 ? file.webkitRelativePath.slice(folder.length + 1) : file.name;
  const picked = files.map((content) => ({ path: pathOf(content), content }));
  if (files[0]) importNotes(picked, folder || files[0].name).catch(report);
}

export function importFactFiles(files: File[]) {
  if (files.length > 0) importFacts(files).then(addFacts).catch(report);
}

export async function importDropped(event: DragEvent) {
  const entries = [...(event.dataTransfer?.items ?? [])].flatMap(
    (item) => item.webkitGetAsEntry() ?? [],
  );
  const [first] = entries;
  if (!first) return;
  event.preventDefault();
  const root = entries.length === 1 && first.isDirectory ? `${first.fullPath}/` : "/";
  try {
    const files = (await Promise.all(entries.map((entry) => walk(entry, root)))).flat();
    await importNotes(files, first.name);
  } catch (error) {
    report(error);
  }
}

async function walk(entry: FileSystemEntry, root: string): Promise<Picked[]> {
  if (entry.isFile) {
    const content = await new Promise<File>((...settle) =>
      (entry as FileSystemFileEntry).file(...settle),
    );
    return [{ path: entry.fullPath.slice(root.length), content }];
  }
  const [reader, found] = [(entry as FileSystemDirectoryEntry).createReader(), [] as Picked[][]];
  // A reader gives a folder's entries a few at a time.
  for (;;) {
    const children = await new Promise<FileSystemEntry[]>((...settle) =>
      reader.readEntries(...settle),
    );
    if (children.length === 0) return found.flat();
    const visible = children.filter(({ name }) => !name.startsWith("."));
    found.push(...(await Promise.all(visible.map((child) => walk(child, root)))));
  }
}
