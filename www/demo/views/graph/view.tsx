import { useComputed, useSignal, useSignalEffect } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import {
  encodeAll,
  indexing,
  STATES,
  type State,
  selectedBlock,
  states,
} from "../../state/blocks.ts";
import { live } from "../../state/runtime.ts";
import { graph, putBlock, setEdge } from "../../state/workspace.ts";
import { type Board, createBoard } from "./board.ts";
import { BlockEditor } from "./editor.tsx";

const LISTED = 8;

function addNote() {
  const ids = new Set(graph.value.blocks.map(({ id }) => id));
  let number = ids.size + 1;
  while (ids.has(`Note ${number}`)) number++;
  putBlock({ id: `Note ${number}`, text: "" });
  selectedBlock.value = `Note ${number}`;
}

export function GraphView() {
  const [frame, board] = [useRef<HTMLDivElement>(null), useRef<Board>(null)];
  const query = useSignal("");
  /** While an edge is being drawn: its source, once that is chosen. */
  const drawing = useSignal<{ source?: string }>();
  const found = useComputed(() => {
    const wanted = query.value.trim().toLowerCase();
    const matching = () =>
      graph.value.blocks.filter(({ id, text }) => `${id}\n${text}`.toLowerCase().includes(wanted));
    return wanted ? new Set(matching().map(({ id }) => id)) : undefined;
  });
  function click(id: string | undefined) {
    const source = drawing.value?.source;
    if (!drawing.value) selectedBlock.value = id;
    else if (id !== undefined && source !== undefined && id !== source)
      setEdge({ source, target: id }, true);
    drawing.value =
      drawing.value && source === undefined && id !== undefined ? { source: id } : undefined;
  }
  useEffect(() => {
    selectedBlock.value = undefined;
    board.current = createBoard(frame.current as HTMLElement, found, click);
    return board.current.dispose;
  }, []);
  useSignalEffect(() => {
    if (selectedBlock.value !== undefined) board.current?.show(selectedBlock.value);
  });

  const { blocks, edges } = graph.value;
  const block = blocks.find(({ id }) => id === selectedBlock.value);
  const having = (state: State) =>
    blocks.filter(({ id }) => (states.value.get(id) ?? "blank") === state);
  const stale = having("stale").map(({ id }) => id);
  return (
    <section class="card graph" aria-labelledby="graph">
      <div class="row">
        <h2 id="graph">Notes</h2>
        <input
          type="search"
          class="grow"
          aria-label="Search the notes"
          placeholder={`Search ${blocks.length} blocks`}
          onInput={(event) => (query.value = event.currentTarget.value)}
        />
        <button type="button" onClick={addNote}>
          Add a note
        </button>
        <button
          type="button"
          aria-pressed={drawing.value !== undefined}
          onClick={() => (drawing.value = drawing.value ? undefined : {})}
        >
          Draw an edge
        </button>
        <button type="button" disabled={!live.value} onClick={indexing.value?.stop ?? encodeAll}>
          {indexing.value
            ? `Stop at ${indexing.value.done} of ${indexing.value.total}`
            : "Encode all"}
        </button>
      </div>
      <div class="stage">
        <div
          ref={frame}
          class="board"
          role="img"
          // biome-ignore lint/a11y/noNoninteractiveTabindex: The arrow keys pan it.
          tabIndex={0}
          aria-label={`A graph of ${blocks.length} blocks and ${edges.length} edges. Search to open a block.`}
        >
          <canvas />
          <canvas />
        </div>
        <div class="row chips over" role="status">
          {drawing.value && (
            <span>
              {drawing.value.source === undefined
                ? "Click the source."
                : "Now click the block that will read it."}
            </span>
          )}
          {blocks.length === 0 && (
            <span>Add a note and paste text into it, or drop files or a folder on this page.</span>
          )}
          {found.value && <span>{found.value.size} found</span>}
          {[...(found.value ?? [])].slice(0, LISTED).map((id) => (
            <button key={id} type="button" onClick={() => click(id)}>
              {id}
            </button>
          ))}
          {stale.length > 0 && (
            <span class="invalidated">
              Invalidated: {stale.slice(0, LISTED).join(", ") + (stale.length > LISTED ? "…" : "")}
            </span>
          )}
        </div>
        <div class="zoom">
          <button type="button" aria-label="Zoom in" onClick={() => board.current?.zoomBy(1.6)}>
            +
          </button>
          <button
            type="button"
            aria-label="Zoom out"
            onClick={() => board.current?.zoomBy(1 / 1.6)}
          >
            −
          </button>
          <button type="button" onClick={() => board.current?.showAll()}>
            Fit
          </button>
        </div>
      </div>
      <p class="legend states">
        {(Object.keys(STATES) as State[]).map((state) => (
          <span key={state}>
            <i class={`swatch ${state}`} /> {STATES[state]}: {having(state).length}
          </span>
        ))}
        <span>→ is read by</span>
        <span>
          <i class="swatch halo" /> Read; the wider, the more attention
        </span>
        <span>
          <i class="swatch dotted" /> Sources that it was encoded with
        </span>
      </p>
      {block && <BlockEditor key={block.id} block={block} />}
    </section>
  );
}
