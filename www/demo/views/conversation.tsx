import { useEffect, useRef } from "preact/hooks";
import type { Answer, TokenTrace } from "weftlm";
import { Form } from "../parts/controls.tsx";
import { percent, shown } from "../parts/scale.tsx";
import { selectedBlock } from "../state/blocks.ts";
import { ask, clearConversation, picked, stop, type Turn, turns } from "../state/conversation.ts";
import { live } from "../state/runtime.ts";
import { workspace } from "../state/workspace.ts";

const NAMED_SOURCES = 4;
const STEPS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

export function ConversationView() {
  const log = useRef<HTMLDivElement>(null);
  const canAsk = live.value !== undefined && !stop.value;
  useEffect(() => log.current?.scrollTo({ top: log.current.scrollHeight }), [turns.value]);
  function submit({ question = "" }: Record<string, string | undefined>, form: HTMLFormElement) {
    if (!canAsk) return;
    ask(question);
    form.reset();
  }
  return (
    <section class="card conversation" aria-labelledby="answers">
      <div class="row">
        <h2 id="answers" class="grow">
          Answers
        </h2>
        <button type="button" disabled={turns.value.length === 0} onClick={clearConversation}>
          Clear
        </button>
      </div>
      <div class="log" role="log" aria-busy={stop.value !== undefined} ref={log}>
        {turns.value.map((turn, at) => (
          <TurnView key={at} turn={turn} at={at} />
        ))}
        {turns.value.length === 0 && (
          <p class="quiet">
            {live.value ? "Ask a question." : "Load a model, then ask a question."} Nothing that you
            write leaves this tab. Small models are often wrong, so open the sources.
          </p>
        )}
      </div>
      <div class="row chips">
        {workspace.value.questions.map((question) => (
          <button key={question} type="button" disabled={!canAsk} onClick={() => ask(question)}>
            {question}
          </button>
        ))}
      </div>
      <Form class="row unbroken" onSubmit={submit}>
        <input
          name="question"
          class="grow"
          aria-label="Question"
          placeholder="Ask about these notes"
          required
          autocomplete="off"
        />
        {stop.value ? (
          <button key="stop" type="button" onClick={stop.value}>
            Stop
          </button>
        ) : (
          <button key="ask" type="submit" class="primary" disabled={!canAsk}>
            Ask
          </button>
        )}
      </Form>
    </section>
  );
}

function TurnView({
  turn: { question, answer, tokens, status, result },
  at,
}: {
  turn: Turn;
  at: number;
}) {
  return (
    <article>
      <p class="question">{question}</p>
      <p class="answer">{tokens ? <Tokens tokens={tokens} answer={answer} turn={at} /> : answer}</p>
      {status && <p class="quiet">{status}</p>}
      {result && <Sources result={result} />}
    </article>
  );
}

/** One stop for the Tab key; the arrow keys move between tokens. */
function Tokens({ tokens, answer, turn }: { tokens: TokenTrace[]; answer: string; turn: number }) {
  const current = picked.value?.turn === turn ? picked.value.token : undefined;
  function move(event: KeyboardEvent & { currentTarget: HTMLElement }) {
    const step = STEPS[event.key];
    const next =
      step === 1
        ? event.currentTarget.nextElementSibling
        : event.currentTarget.previousElementSibling;
    if (!step || !(next instanceof HTMLElement)) return;
    next.focus();
    next.click();
  }
  return textsOf(tokens, answer).map((text, token) => (
    // biome-ignore lint/a11y/useSemanticElements: A button cannot wrap across lines as text does.
    <span
      key={token}
      role="button"
      class={tokens[token]?.withoutFacts === undefined ? "token" : "token by-fact"}
      tabIndex={token === (current ?? 0) ? 0 : -1}
      aria-pressed={token === current}
      aria-label={shown(tokens[token]?.token ?? "")}
      onClick={() => (picked.value = token === current ? undefined : { turn, token })}
      onKeyDown={(event) => (event.key === "Enter" ? event.currentTarget.click() : move(event))}
    >
      {text}
    </span>
  ));
}

/** Each token's part of the answer. Some hold only part of a character, and the last is not text. */
function textsOf(tokens: TokenTrace[], answer: string): string[] {
  let start = 0;
  return tokens.map(({ token }, at) => {
    const next = tokens[at + 1]?.token;
    const found =
      next === undefined || next.startsWith("<|") ? answer.length : answer.indexOf(next, start);
    const end = answer.startsWith(token, start) ? start + token.length : Math.max(found, start);
    const text = answer.slice(start, end);
    start = end;
    return text;
  });
}

function Sources({ result: { blocks, facts, usage, timings, finishReason } }: { result: Answer }) {
  const best = blocks.toSorted((a, b) => b.attention - a.attention).slice(0, NAMED_SOURCES);
  return (
    <>
      <div class="row chips">
        {facts.map(({ id, subject, relation, object }) => (
          <span key={id} class="fact">
            Fact {id}: {subject}, {relation}, {object}
          </span>
        ))}
        {best.map(({ id, attention }) => (
          <button
            key={id}
            type="button"
            aria-label={`Open the source ${id}`}
            title="Its share of the attention that went to blocks"
            onClick={() => (selectedBlock.value = id)}
          >
            {id} <span class="quiet">{percent(attention)}</span>
          </button>
        ))}
      </div>
      <p class="quiet usage">
        Read {blocks.length} blocks: {usage.cachedTokens} tokens reused, {usage.computedTokens}{" "}
        computed. First token in {Math.round(timings.firstTokenMs)} ms.
        {finishReason === "length" && " Cut short at the length limit."}
      </p>
    </>
  );
}
