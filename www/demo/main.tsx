import { render } from "preact";
import { Tabs } from "./parts/tabs.tsx";
import { showSavedConversation } from "./state/conversation.ts";
import { notice } from "./state/notice.ts";
import { resumeModel } from "./state/runtime.ts";
import { importDropped } from "./state/transfer.ts";
import { restoreWorkspaces, workspaceId } from "./state/workspace.ts";
import { AttentionView } from "./views/attention.tsx";
import { CompareView } from "./views/compare.tsx";
import { ConversationView } from "./views/conversation.tsx";
import { EntriesView } from "./views/entries.tsx";
import { FactsView } from "./views/facts.tsx";
import { GraphView } from "./views/graph/view.tsx";
import { MaskView } from "./views/mask.tsx";
import { ModelBar } from "./views/model.tsx";
import { WorkspaceBar } from "./views/workspace.tsx";

function Notice() {
  if (!notice.value) return null;
  const { text, isError } = notice.value;
  return (
    <p class={isError ? "notice error" : "notice"} role={isError ? "alert" : "status"}>
      <span>{text}</span>
      <button type="button" onClick={() => (notice.value = undefined)}>
        Dismiss
      </button>
    </p>
  );
}

function Page() {
  return (
    <>
      <header>
        <h1>weftlm</h1>
        <p>Ask your notes, in private.</p>
        <WorkspaceBar />
      </header>
      <Notice />
      <ModelBar />
      <main key={workspaceId.value}>
        <GraphView />
        <ConversationView />
        <section class="card wide" aria-label="Inside the model">
          <Tabs
            tabs={{
              Attention: AttentionView,
              "Mask and positions": MaskView,
              Facts: FactsView,
              "The model's own entries": EntriesView,
              Compare: CompareView,
            }}
          />
        </section>
      </main>
    </>
  );
}

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", importDropped);
await restoreWorkspaces();
showSavedConversation();
render(<Page />, document.body);
resumeModel();
