// The model's feed-forward layers as a KB: what fires for each token, and switching an entry off.

import { useSignal } from "@preact/signals";
import type { EntryScale, EntryTrace } from "weftlm";
import { Form, Maths } from "../parts/controls.tsx";
import { Bar, shown } from "../parts/scale.tsx";
import { useWork } from "../parts/use-work.ts";
import { model } from "../state/runtime.ts";

const TOKENS = 4;
const PER_LAYER = 2;

export function EntriesView() {
  const [prompt, index, off] = [
    useSignal("The Eiffel Tower stands in the city of"),
    useSignal(0),
    useSignal<EntryScale[]>([]),
  ];
  const request = { prompt: prompt.value, maxTokens: TOKENS };
  const plain = useWork(
    (signal) => model.value?.run({ ...request, signal }),
    [model.value, prompt.value],
  );
  const edited = useWork(
    (signal) => model.value?.run({ ...request, inspect: PER_LAYER, scales: off.value, signal }),
    [model.value, prompt.value, off.value],
  );
  const trace = edited.value?.trace ?? [];
  // The last layers come first, since what their values promote is easiest to read.
  const entries = (trace[index.value]?.entries ?? []).toSorted((a, b) => b.layer - a.layer);
  const most = Math.max(...entries.map(({ weight }) => Math.abs(weight)));
  const switchOff = ({ layer, entry }: EntryTrace) =>
    (off.value = [...off.value, { layer, entry, scale: 0 }]);
  return (
    <>
      <p class="lead">
        Each feed-forward layer is a knowledge base too, with an entry for each neuron. See which
        fire, and switch some off.
      </p>
      <Form
        class="row unbroken"
        onSubmit={({ text = "" }) => ([prompt.value, index.value] = [text, 0])}
      >
        <input
          name="text"
          class="grow"
          aria-label="Text to continue"
          defaultValue={prompt.value}
          required
        />
        <button type="submit" disabled={!model.value}>
          Continue it
        </button>
      </Form>
      <div class="row chips">
        <span class="quiet">
          {edited.error ??
            (edited.isBusy
              ? "Tracing…"
              : model.value
                ? "It goes on:"
                : "Load a model to see this.")}
        </span>
        {trace.map(({ token }, at) => (
          <button
            key={at}
            type="button"
            aria-pressed={at === index.value}
            onClick={() => (index.value = at)}
          >
            {shown(token)}
          </button>
        ))}
        {off.value.length > 0 && (
          <span class="quiet">With every entry on: “{plain.value?.text}”. Off:</span>
        )}
        {off.value.map((it) => (
          <button
            key={`${it.layer} ${it.entry}`}
            type="button"
            aria-label={`Switch on ${it.layer}:${it.entry}`}
            onClick={() => (off.value = off.value.filter((other) => other !== it))}
          >
            {it.layer}:{it.entry} ✕
          </button>
        ))}
      </div>
      {entries.length > 0 && (
        <div class="scroll tall">
          <table class="entries">
            <tr>
              {["Layer: entry", "Weight", "Its value promotes", ""].map((name) => (
                <th key={name} scope="col">
                  {name}
                </th>
              ))}
            </tr>
            {entries.map((it) => (
              <tr key={`${it.layer} ${it.entry}`}>
                <th scope="row">
                  {it.layer}:{it.entry}
                </th>
                <td>
                  <Bar share={Math.abs(it.weight) / most} /> {it.weight.toFixed(1)}
                </td>
                <td>{it.promotes.map(shown).join(" · ")}</td>
                <td>
                  <button
                    type="button"
                    aria-label={`Switch off ${it.layer}:${it.entry}`}
                    onClick={() => switchOff(it)}
                  >
                    Off
                  </button>
                </td>
              </tr>
            ))}
          </table>
        </div>
      )}
      <Maths>
        <p>
          <code>hidden += Σ weight × value</code>, where an entry's weight is the model's activation
          of <code>hidden · key + bias</code>. What a value promotes is read through the last layer
          alone, so in early layers it means little. Knowledge is spread over many entries, and one
          seldom changes the answer.
        </p>
      </Maths>
    </>
  );
}
