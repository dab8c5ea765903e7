// The same question as a plain prompt and by Graph-KV, timed on this device.

import { useSignal } from "@preact/signals";
import type { Answer, Block } from "weftlm";
import { Bar } from "../parts/scale.tsx";
import { useWork } from "../parts/use-work.ts";
import { refreshStates } from "../state/blocks.ts";
import { topic } from "../state/conversation.ts";
import { model, revision } from "../state/runtime.ts";
import { graph } from "../state/workspace.ts";

const WAYS = { sequential: "Plain prompt", packed: "Graph-KV" } as const;
const ROWS: [string, (answer: Answer) => number][] = [
  ["First token, ms", ({ timings }) => Math.round(timings.firstTokenMs)],
  ["Tokens computed", ({ usage }) => usage.computedTokens],
  ["Tokens reused", ({ usage }) => usage.cachedTokens],
];

function shuffled<T>(items: T[]): T[] {
  const drawn = items.map((item) => ({ item, lot: Math.random() }));
  return drawn.sort((a, b) => a.lot - b.lot).map(({ item }) => item);
}

export function CompareView() {
  const trial = useSignal<{ question: string; blocks: Block[]; revision: number }>();
  async function compare(signal: AbortSignal, question: string, blocks: Block[]) {
    const options = { graph: { ...graph.value, blocks }, budget: 2048, maxTokens: 32, signal };
    const asked = (Object.keys(WAYS) as (keyof typeof WAYS)[]).map((positions) =>
      model.value?.ask(question, { ...options, positions }),
    );
    const answers = await Promise.all(asked);
    refreshStates();
    return answers.filter((answer) => answer !== undefined);
  }
  const {
    value: answers,
    error,
    isBusy,
  } = useWork(
    (signal) => trial.value && compare(signal, trial.value.question, trial.value.blocks),
    [trial.value],
  );
  const start = (blocks: Block[]) =>
    (trial.value = { question: topic.value, blocks, revision: revision.value });
  const isCurrent =
    trial.value?.question === topic.value && trial.value.revision === revision.value;
  const isIdle = model.value && topic.value && !isBusy;
  return (
    <>
      <p class="lead">
        A plain prompt can reuse only what comes before the first change. Graph-KV reuses every
        block, in any order, for more work the first time.
      </p>
      <div class="row">
        <p class="grow">{topic.value ? `“${topic.value}”` : "Ask a question first."}</p>
        <button type="button" disabled={!isIdle} onClick={() => start(graph.value.blocks)}>
          Ask both ways
        </button>
        <button
          type="button"
          class="primary"
          disabled={!isIdle}
          onClick={() => start(shuffled(graph.value.blocks))}
        >
          Shuffle the notes and ask
        </button>
      </div>
      <p class="quiet" role="status">
        {error ?? (isBusy ? "Answering…" : !model.value && "Load a model to see this.")}
      </p>
      {answers && isCurrent && (
        <table class="compare">
          <tr>
            <td />
            {Object.values(WAYS).map((name) => (
              <th key={name} scope="col">
                {name}
              </th>
            ))}
          </tr>
          {ROWS.map(([name, measure]) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              {answers.map((answer, at) => (
                <td key={at}>
                  <Bar share={measure(answer) / Math.max(1, ...answers.map(measure))} />{" "}
                  {measure(answer)}
                </td>
              ))}
            </tr>
          ))}
          <tr>
            <th scope="row">Answer</th>
            {answers.map(({ text }, at) => (
              <td key={at}>{text}</td>
            ))}
          </tr>
        </table>
      )}
    </>
  );
}
