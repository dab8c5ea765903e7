// The table of facts, and how its entries fired on the answer in focus.

import { useSignal } from "@preact/signals";
import type { TokenTrace } from "weftlm";
import { autosave } from "../parts/autosave.ts";
import { FileButton, Form, Maths } from "../parts/controls.tsx";
import { heat, ScaleLegend, shown } from "../parts/scale.tsx";
import { useWork } from "../parts/use-work.ts";
import { focus, picked, type Turn } from "../state/conversation.ts";
import { model, revision } from "../state/runtime.ts";
import { importFactFiles } from "../state/transfer.ts";
import { addFacts, change, facts, type Row } from "../state/workspace.ts";

const FIELDS = ["subject", "relation", "object"] as const;
const EXAMPLE = { subject: "Mara Voss", relation: "favourite bird", object: "the storm petrel" };
const LISTED_ROWS = 50;
const MAPPED_TOKENS = 40;

export function FactsView() {
  const { turn } = focus.value;
  const isTraced = turn?.result && turn.tokens?.some((token) => token.facts.length > 0);
  return (
    <>
      <p class="lead">
        A fact takes no room in the prompt. When a question names its subject and asks for its
        relation, its entry fires inside the model.
      </p>
      <div class="columns even">
        <Table />
        {isTraced ? (
          <Firing turn={turn} />
        ) : (
          <p class="quiet">
            {model.value?.info.calibration === null
              ? "This model has no calibration, so it answers without the facts. The SmolLM2 models have one."
              : "Ask about a subject in the table to see its entries scored."}
          </p>
        )}
      </div>
      <Maths>
        <p>
          <code>hidden += ReLU(cos(query, key) − threshold) × gate × value</code>. The query is a
          projection of the model's middle layers, and the key the same projection of the fact's own
          words. The gate opens where an answer is due. The value makes the object's next token the
          likeliest; once the first has fired, the others follow with a weight of 1.
        </p>
      </Maths>
    </>
  );
}

function Table() {
  const filter = useSignal("");
  const matching = facts.value.filter((fact) =>
    FIELDS.some((field) => fact[field].toLowerCase().includes(filter.value.toLowerCase())),
  );
  const replace = (old: Row, ...rows: Row[]) =>
    change({ facts: facts.value.flatMap((it) => (it.id === old.id ? rows : it)) });
  function add(
    { subject = "", relation = "", object = "" }: Record<string, string | undefined>,
    form: HTMLFormElement,
  ) {
    addFacts([{ subject, relation, object }]);
    form.reset();
  }
  return (
    <div>
      <div class="row">
        <h3 class="grow">Facts: {facts.value.length}</h3>
        {facts.value.length > LISTED_ROWS && (
          <input
            type="search"
            aria-label="Filter the facts"
            placeholder="Filter"
            onInput={(event) => (filter.value = event.currentTarget.value)}
          />
        )}
        <FileButton label="Import a table" onFiles={importFactFiles} />
      </div>
      <div class="facts">
        {matching.slice(-LISTED_ROWS).map((fact) => (
          <div key={fact.id}>
            <span class="quiet">{fact.id}</span>
            {FIELDS.map((field) => (
              <input
                key={field}
                aria-label={`The ${field} of fact ${fact.id}`}
                value={fact[field]}
                {...autosave((text) => replace(fact, { ...fact, [field]: text }))}
              />
            ))}
            <button
              type="button"
              aria-label={`Delete fact ${fact.id}`}
              onClick={() => replace(fact)}
            >
              ✕
            </button>
          </div>
        ))}
        <Form class="" onSubmit={add}>
          <span />
          {FIELDS.map((field) => (
            <input
              key={field}
              name={field}
              aria-label={`New ${field}`}
              placeholder={EXAMPLE[field]}
              required
            />
          ))}
          <button type="submit" class="primary" aria-label="Add the fact">
            +
          </button>
        </Form>
      </div>
      {matching.length > LISTED_ROWS && <p class="quiet">The last {LISTED_ROWS} are shown.</p>}
    </div>
  );
}

function Firing({ turn }: { turn: Turn }) {
  const all = turn.tokens ?? [];
  const firstFired = Math.max(
    all.findIndex((token) => token.withoutFacts !== undefined),
    0,
  );
  const index = picked.value?.token ?? firstFired;
  const start = Math.max(index - MAPPED_TOKENS / 2, 0);
  const tokens = all.slice(start, start + MAPPED_TOKENS);
  const ids = [...new Set(tokens.flatMap((token) => token.facts.map(({ id }) => id)))].slice(
    0,
    LISTED_ROWS,
  );
  const nameOf = (id: string) =>
    `${id}. ${facts.value.find((fact) => fact.id === id)?.relation ?? "(deleted)"}`;
  const request = turn.revision === revision.value ? turn.request : undefined;
  // Earlier answers may hold what the facts made them say.
  const plain = { facts: undefined, history: [], maxTokens: 48 };
  const without = useWork(
    (signal) => request && model.value?.run({ ...request, ...plain, signal }),
    [request],
  );
  return (
    <div>
      <h3>Entries by tokens</h3>
      <div class="scroll">
        <table class="map">
          <tr>
            <td />
            {tokens.map(({ token }, at) => (
              <th key={at} scope="col">
                {token.startsWith("<|") ? "(end)" : shown(token)}
              </th>
            ))}
          </tr>
          {ids.map((id) => (
            <tr key={id}>
              <th scope="row">{nameOf(id)}</th>
              {tokens.map((token, at) => {
                const weight = token.facts.find((fact) => fact.id === id)?.weight;
                return (
                  <td key={at} style={weight === undefined ? undefined : heat(weight)}>
                    {weight ? weight.toFixed(2) : weight}
                  </td>
                );
              })}
            </tr>
          ))}
        </table>
      </div>
      <ScaleLegend label="Weight" most="1. Blank: not in play" />
      {all[index] && <Scores token={all[index]} nameOf={nameOf} />}
      <div class="pair">
        <div>
          <h3>With the facts</h3>
          <p class="answer">{turn.answer}</p>
        </div>
        <div>
          <h3>Without them{request?.history?.length ? ", or the earlier turns" : ""}</h3>
          <p class="answer without">
            {without.value?.text ??
              without.error ??
              (request ? "Answering…" : "Ask again to compare.")}
            {without.value?.finishReason === "length" && "…"}
          </p>
        </div>
      </div>
    </div>
  );
}

function Scores({ token, nameOf }: { token: TokenTrace; nameOf(id: string): string }) {
  const along = (value: number) => `${100 * Math.max(value, 0)}%`;
  return (
    <>
      <h3>
        Score against threshold, at “{shown(token.token)}”
        {token.withoutFacts && `, which took the place of “${shown(token.withoutFacts)}”`}
      </h3>
      <div class="places">
        {token.facts.slice(0, LISTED_ROWS).map(({ id, score, threshold, gate, weight }) => (
          <div key={id}>
            <span>{nameOf(id)}</span>
            <span class="bar" aria-hidden="true">
              <span class={weight > 0 ? "" : "other"} style={{ width: along(score) }} />
              <i style={{ left: along(threshold) }} />
            </span>
            <span class="quiet">
              {threshold < 0
                ? "follows on"
                : `${score.toFixed(2)} ${score > threshold ? ">" : "≤"} ${threshold.toFixed(2)}`}
              {gate === 0 && ", shut"}
            </span>
          </div>
        ))}
      </div>
    </>
  );
}
