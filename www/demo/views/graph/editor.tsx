import { useLayoutEffect, useRef } from "preact/hooks";
import type { Block } from "weftlm";
import { autosave, saveTyped } from "../../parts/autosave.ts";
import { Form } from "../../parts/controls.tsx";
import { STATES, selectedBlock, states } from "../../state/blocks.ts";
import { graph, putBlock, removeBlock, setEdge } from "../../state/workspace.ts";

/** A list of thousands would stall the page. Any other id can still be typed. */
const SUGGESTED = 500;

export function BlockEditor({ block }: { block: Block }) {
  const { id } = block;
  const text = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (text.current) text.current.value = block.text;
  }, [block.text]);
  useLayoutEffect(() => text.current?.focus(), []);
  const own = graph.value.edges.filter(({ source, target }) => source === id || target === id);
  function addSource({ source = "" }: Record<string, string | undefined>, form: HTMLFormElement) {
    const input = form.elements.namedItem("source") as HTMLInputElement;
    const isKnown = source !== id && graph.value.blocks.some((it) => it.id === source);
    input.setCustomValidity(isKnown ? "" : "Give the name of another block.");
    if (!input.reportValidity()) return;
    setEdge({ source, target: id }, true);
    form.reset();
  }
  return (
    <section class="editor" aria-label={`The block ${id}`}>
      <div class="row">
        <h3 class="grow">
          {id} <span class="quiet">{STATES[states.value.get(id) ?? "blank"]}</span>
        </h3>
        <button type="button" class="primary" onClick={saveTyped}>
          Save
        </button>
        <button
          type="button"
          onClick={() => confirm(`Delete “${id}” and its edges?`) && removeBlock(id)}
        >
          Delete block
        </button>
        <button type="button" onClick={() => (selectedBlock.value = undefined)}>
          Close
        </button>
      </div>
      <textarea
        ref={text}
        aria-label="Text of the block"
        rows={4}
        placeholder="Type or paste text"
        {...autosave((text) => putBlock({ ...block, text }))}
      />
      <div class="row chips">
        {own.map((edge) => (
          <button
            key={`${edge.source}\n${edge.target}`}
            type="button"
            aria-label={`Delete the edge from ${edge.source} to ${edge.target}`}
            onClick={() => setEdge(edge, false)}
          >
            {edge.target === id ? `Reads ${edge.source}` : `Read by ${edge.target}`} ✕
          </button>
        ))}
        <Form onSubmit={addSource}>
          <input
            name="source"
            list="block-ids"
            aria-label="A block for this one to read"
            placeholder="Also read…"
            required
            onInput={(event) => event.currentTarget.setCustomValidity("")}
          />
          <button type="submit">Add the edge</button>
        </Form>
        <datalist id="block-ids">
          {graph.value.blocks.slice(0, SUGGESTED).map((it) => (
            <option key={it.id} value={it.id} />
          ))}
        </datalist>
      </div>
    </section>
  );
}
