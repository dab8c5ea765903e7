// Questions, their streamed answers and traces, and the token that the views follow.

import { computed, effect, signal } from "@preact/signals";
import type { Answer, Exchange, Preview, RunOptions, TokenTrace } from "weftlm";
import { refreshStates, stopRefreshing } from "./blocks.ts";
import { explain } from "./notice.ts";
import { kb, live, model, revision } from "./runtime.ts";
import { change, workspace, workspaceId } from "./workspace.ts";

const MAX_TOKENS = 160;
const REMEMBERED_TURNS = 3;

export interface Turn extends Exchange {
  /** These are not kept across visits. */
  request?: RunOptions;
  revision?: number;
  tokens?: TokenTrace[];
  preview?: Preview;
  result?: Answer;
  /** What is going on, or what went wrong. */
  status?: string;
}

export const turns = signal<Turn[]>([]);
export const stop = signal<() => void>();
/** Without one, the views follow the newest token. */
export const picked = signal<{ turn: number; token: number }>();

export const focus = computed(() => {
  const turn = turns.value.at(picked.value?.turn ?? -1);
  const index = picked.value?.token ?? (turn?.tokens?.length ?? 0) - 1;
  return { turn, index, token: turn?.tokens?.[index] };
});

/** Each block's share of all attention: for the token in focus, or for a whole finished answer. */
export const attention = computed(() => {
  const { turn, token } = focus.value;
  const tokens = picked.value || stop.value ? (token ? [token] : []) : (turn?.tokens ?? []);
  const shares = new Map<string, number>();
  for (const { id, attention } of tokens.flatMap(({ blocks }) => blocks)) {
    shares.set(id, (shares.get(id) ?? 0) + attention / tokens.length);
  }
  return shares;
});

/** The last question, or else one to start with. */
export const topic = computed(
  () => focus.value.turn?.question ?? workspace.value.questions[0] ?? "",
);

export async function ask(question: string) {
  const [loaded, graph] = [model.value, live.value];
  if (!loaded || !graph || stop.value) return;
  const aborter = new AbortController();
  // A small model would rather repeat itself than follow an edit, so earlier turns are left out.
  const history = turns.value
    .filter((turn) => turn.result && turn.revision === revision.value)
    .slice(-REMEMBERED_TURNS)
    .map(({ question, answer }) => ({ question, answer }));
  let turn: Turn = {
    question,
    answer: "",
    tokens: [],
    revision: revision.value,
    status: "Reading…",
  };
  const update = (changes: Partial<Turn>) => {
    const [old, updated] = [turn, { ...turn, ...changes }];
    turn = updated;
    turns.value = turns.value.map((it) => (it === old ? updated : it));
  };
  [turns.value, picked.value, stop.value] = [
    [...turns.value, turn],
    undefined,
    () => aborter.abort(),
  ];
  stopRefreshing();
  try {
    const { signal } = aborter;
    const request = { question, history, graph, facts: await kb.value, maxTokens: MAX_TOKENS };
    update({ request, preview: await graph.preview({ question, history, signal }) });
    const onPrefill = ({ done = 0, total = 0 }) =>
      update({ status: `Reading: ${done} of ${total} tokens` });
    const stream = loaded.stream({ ...request, trace: true, signal, onPrefill });
    for await (const { text, tokens } of stream) {
      update({
        answer: turn.answer + text,
        tokens: turn.tokens?.concat(tokens),
        status: undefined,
      });
    }
    update({ result: await stream.answer });
  } catch (error) {
    update({ status: aborter.signal.aborted ? "Stopped." : explain(error) });
  }
  stop.value = undefined;
  // The turn is gone if the conversation was cleared, or another was opened.
  if (turns.value.includes(turn) && turn.answer) {
    change({ exchanges: [...workspace.value.exchanges, { question, answer: turn.answer }] });
  }
  await refreshStates();
}

export function clearConversation() {
  stop.peek()?.();
  [turns.value, picked.value] = [[], undefined];
  if (workspace.peek().exchanges.length > 0) change({ exchanges: [] });
}

export function showSavedConversation() {
  stop.peek()?.();
  [turns.value, picked.value] = [workspace.peek().exchanges, undefined];
}

effect(() => {
  if (workspaceId.value) showSavedConversation();
});
