import { storage } from "weftlm";
import { FileButton } from "../parts/controls.tsx";
import { showSavedConversation } from "../state/conversation.ts";
import { report } from "../state/notice.ts";
import { exportWorkspace, importPicked } from "../state/transfer.ts";
import {
  createWorkspace,
  deleteWorkspace,
  isSample,
  openWorkspace,
  workspace,
  workspaces,
} from "../state/workspace.ts";

async function remove() {
  const verb = isSample.value ? "Undo all changes to" : "Delete";
  if (!confirm(`${verb} “${workspace.value.name}”? This cannot be undone.`)) return;
  await deleteWorkspace();
  showSavedConversation();
  // Encoded blocks reveal their text, and nothing tells whose they are.
  const blocks = (await storage().list()).find(({ kind }) => kind === "blocks");
  if (blocks) await storage().remove(blocks);
}

export function WorkspaceBar() {
  return (
    <nav class="row" aria-label="Workspace">
      <select
        aria-label="Open workspace"
        value={workspace.value.id}
        onChange={(event) => openWorkspace(event.currentTarget.value)}
      >
        {workspaces.value.map(({ id, name }) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
      </select>
      <button
        type="button"
        onClick={() => createWorkspace({ name: `Notes of ${new Date().toLocaleString()}` })}
      >
        New
      </button>
      <FileButton label="Import files" onFiles={importPicked} />
      <FileButton label="Import a folder" isFolder onFiles={importPicked} />
      <button type="button" onClick={exportWorkspace}>
        Export
      </button>
      <button type="button" onClick={() => remove().catch(report)}>
        {isSample.value ? "Reset" : "Delete"}
      </button>
    </nav>
  );
}
